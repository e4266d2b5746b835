import httpx
import pytest
from django.test import Client

from imprint_client.transport import Server
from registry.events.models import AuditRecord
from registry.rollouts import models
from tests.browser import *  # noqa: F403
from tests.evaluation.support import MockProvider
from tests.releases.support import Workshop, files_under

URL = "http://testserver"


@pytest.fixture
def shop(tmp_path):
    """The example project, with a folder as its store."""
    return Workshop(tmp_path / "advisor")


@pytest.fixture
def provider():
    with MockProvider() as mock:
        yield mock


@pytest.fixture
def connected(world, monkeypatch):
    """Commands reach the server's views within this process, with an admin's key."""

    def answer(request):
        headers = {key: value for key, value in request.headers.items() if key == "authorization"}
        path = request.url.raw_path.decode()
        response = Client().generic(
            request.method, path, request.content, "application/json", headers=headers
        )
        return httpx.Response(response.status_code, content=response.content)

    settings = Server._settings
    monkeypatch.setattr(
        Server, "_settings", lambda self: settings(self) | {"transport": httpx.MockTransport(answer)}
    )
    monkeypatch.setenv("IMPRINT_URL", URL)
    monkeypatch.setenv("IMPRINT_API_KEY", world.key(name="ci"))
    return world


class ServedWorkshop(Workshop):
    def everything(self):
        tables = ("Agent", "Event", "Package", "Report", "Review", "Run", "RunCount", "PendingApproval")
        rows = [list(getattr(models, table).objects.order_by("pk").values()) for table in tables]
        return files_under(self.folder), rows, AuditRecord.objects.count()


@pytest.fixture
def served(connected, tmp_path):
    """The example project, with the server as its store."""
    return ServedWorkshop(tmp_path / "served", URL)


@pytest.fixture(params=["shop", pytest.param("served", marks=[pytest.mark.database, pytest.mark.django_db])])
def stored(request):
    """The example project on each store: a folder, and the server on the database under test."""
    return request.getfixturevalue(request.param)
