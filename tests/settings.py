import atexit
import os
import shutil
import tempfile

# Tests never touch a real data folder.
_scratch = os.environ["IMPRINT_DATA"] = tempfile.mkdtemp(prefix="imprint-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)

from registry.site.settings import *  # noqa: E402, F403
from registry.site.settings import DATABASES, LOGGING  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, so that a real server can start from a copy of it.
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch}/migrated"}
else:
    DATABASES["default"]["TEST"] = {"NAME": f"test_imprint_{os.getpid()}"}

LOGGING["formatters"]["plain"] = {}

# Playwright keeps an event loop in the thread in which tests also use the ORM.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
