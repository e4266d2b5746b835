"""Settings for signing in."""

SIGNIN_APPS: list[str] = []
SIGNIN_MIDDLEWARE: list[str] = []

AUTHENTICATION_BACKENDS = [
    "django.contrib.auth.backends.ModelBackend",
    "guardian.backends.ObjectPermissionBackend",
]
