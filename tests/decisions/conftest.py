import pytest

from imprint_core.providers import transport
from tests.browser import *  # noqa: F403
from tests.decisions.fake_provider import FakeProvider


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_PAUSE", 0.001)
    with FakeProvider() as server:
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture
def providers_file(settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    return tmp_path / "providers.toml"


@pytest.fixture
def model(request, fake, providers_file):
    """The fake, listed as the only provider."""
    providers_file.write_text(fake.table())
    if "start_server" in request.fixturenames:
        (request.getfixturevalue("start_server").data / "providers.toml").write_text(fake.table())
    return fake
