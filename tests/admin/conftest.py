import pytest

from tests.browser import *  # noqa: F403


@pytest.fixture
def quick_hashes(settings):
    """For tests that guess many passwords within this process. Call `set_password` for those who sign in."""
    settings.PASSWORD_HASHERS = [
        "django.contrib.auth.hashers.MD5PasswordHasher",
        "django.contrib.auth.hashers.PBKDF2PasswordHasher",
    ]
