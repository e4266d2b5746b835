import pytest

from imprint_core.providers import Provider, load_providers
from tests.decisions.conftest import fake, providers_file  # noqa: F401
from tests.providers.stand_ins import KEY
from tests.providers.support import recipe


@pytest.fixture
def stand_in(request):
    with request.param() as server:
        yield server
        server.shutdown()


@pytest.fixture
def provider(stand_in, providers_file, monkeypatch):  # noqa: F811
    """The stand-in, set up as the manual says."""
    providers_file.write_text(recipe(stand_in))
    listed = load_providers(providers_file)["main"]
    for variable in listed.secret_variables:
        monkeypatch.setenv(variable, KEY)
    return listed


@pytest.fixture
def scripted(fake):  # noqa: F811
    """The provider that says what `fake` is told to."""
    return Provider(name="main", protocol="openai-chat", model="fake", url=fake.url)
