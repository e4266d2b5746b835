import pytest
from django.apps import apps

E = "/registries/support/entries"


@pytest.fixture
def send(api):
    """Publishes over HTTP. Text stands for a prompt of that text."""

    def send(content, version=None, name="greeting", **more):
        content = {"type": "prompt", "template": content} if isinstance(content, str) else content
        return api.post(f"{E}/{name}/versions", json={"content": content, "version": version, **more})

    return send


@pytest.fixture
def at(api):
    """The number that a selector resolves to, or the code of the error."""

    def at(selector=None, name="greeting"):
        answer = api.get(f"/resolve/support/{name}" + ("" if selector is None else f"@{selector}")).json()
        return answer.get("version") or answer["code"]

    return at


@pytest.fixture
def refused():
    """Makes a call, checks its status and code and that nothing changed, and returns the error."""

    def contents():
        models = [
            model
            for label in ("events", "accounts", "catalog")
            for model in apps.get_app_config(label).get_models()
        ]
        return [list(model.objects.order_by("pk").values_list()) for model in models]

    def refused(status, code, call):
        before = contents()
        response = call()
        error = response.json()
        assert (response.status_code, error.get("code")) == (status, code), error
        assert set(error) == {"code", "message", "detail"}
        assert contents() == before
        return error

    return refused
