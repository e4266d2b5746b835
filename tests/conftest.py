import os
import shutil
import uuid
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.db import connection
from hypothesis import settings as hypothesis

from imprint_core.providers import chat_requests
from registry.catalog import usage
from tests.support.postgres import Cluster, find_binaries
from tests.support.server import Server
from tests.support.world import Api, World

hypothesis.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("seeded")

SERVER_FIXTURES = {"server", "start_server"}
SLOW_FIXTURES = {"browser", "cluster", *SERVER_FIXTURES}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        uses_database = {"db", "world", *SERVER_FIXTURES} & set(item.fixturenames)
        if uses_database or item.get_closest_marker("django_db"):
            item.add_marker(pytest.mark.database)
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _no_remembered_refusals():
    """One test's provider may get the port of another's."""
    chat_requests._refused.clear()


@pytest.fixture(scope="session")
def django_db_setup(django_db_modify_db_settings, django_db_blocker):
    """One migrated, empty database for each test process."""
    name = connection.settings_dict["NAME"]
    with django_db_blocker.unblock():
        connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False)
        # A browser test's event loop gets a connection of its own, and this one would go stale.
        connection.close()
    yield
    with django_db_blocker.unblock():
        connection.creation.destroy_test_db(name, verbosity=0)


@pytest.fixture
def start_server(django_db_setup, django_db_blocker, tmp_path):
    """Starts real servers that share one new database. The test's own ORM calls commit to it too."""
    migrated = connection.settings_dict["NAME"]
    data = tmp_path / "server-data"
    data.mkdir()
    with django_db_blocker.unblock(), ExitStack() as cleanup:
        connection.close()
        if connection.vendor == "sqlite":
            name, url = shutil.copy(migrated, str(data / "imprint.sqlite3")), None
        else:
            name = f"test_{uuid.uuid4().hex}"
            url = urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{name}").geturl()
            _administer(f"CREATE DATABASE {name} TEMPLATE {migrated}")
            cleanup.callback(_administer, f"DROP DATABASE {name} WITH (FORCE)")
        connection.settings_dict["NAME"] = name
        cleanup.callback(connection.settings_dict.update, NAME=migrated)
        cleanup.callback(connection.close)

        def start(workers=1, env=None):
            # One secret, so that a session made by the test is good on the server.
            env = {"IMPRINT_SECRET_KEY": settings.SECRET_KEY, **(env or {})}
            return cleanup.enter_context(Server(data, url, workers, env))

        start.data = data
        yield start


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def cluster():
    """A PostgreSQL of the test's own, which it may stop or freeze."""
    if not find_binaries():
        pytest.skip("PostgreSQL is not installed")
    with Cluster(durable=False) as started:
        yield started


@pytest.fixture
def world(request):
    """In the real server's database if the test has one, and else in a transaction that is rolled back."""
    request.getfixturevalue("start_server" if SERVER_FIXTURES & set(request.fixturenames) else "db")
    # Counts that an earlier test left in memory are of rows that are gone.
    usage._pending.clear()
    return World()


@pytest.fixture
def api(world):
    """The API within this process, with an admin's key."""
    return Api(world.key())


def _administer(statement):
    with connection._nodb_cursor() as cursor:
        cursor.execute(statement)
