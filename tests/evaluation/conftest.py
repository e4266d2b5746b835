import pytest

from tests.evaluation.support import MockProvider, Workspace


@pytest.fixture
def project(tmp_path):
    return Workspace(tmp_path / "project")


@pytest.fixture
def provider(project):
    with MockProvider() as mock:
        project.use_provider(mock.url)
        yield mock
