import os
from urllib.parse import urlsplit

from registry.api.settings import REST_FRAMEWORK, SPECTACULAR_SETTINGS  # noqa: F401
from registry.site import environment
from registry.site.signin import *  # noqa: F403
from registry.site.signin import SIGNIN_APPS, SIGNIN_MIDDLEWARE

DATA_FOLDER = environment.data_folder()
SECRET_KEY = environment.secret_key(DATA_FOLDER)
DATABASES = {"default": environment.database(DATA_FOLDER)}
DEBUG = False

PUBLIC_URL = environment.public_url()
ALLOWED_HOSTS = [urlsplit(PUBLIC_URL).hostname] if PUBLIC_URL else ["*"]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
# Subdomains and the browsers' preload list belong to whoever runs the domain.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
METRICS_TOKEN = os.environ.get("IMPRINT_METRICS_TOKEN", "").strip()

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "guardian",
    "registry.site",
    "registry.events",
    "registry.accounts",
    "registry.catalog",
    "registry.decisions",
    "registry.evaluations",
    "registry.rollouts",
    "registry.transfer",
    "registry.transfer.remote",
    "registry.web",
    "releases",
    *SIGNIN_APPS,
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "registry.web.middleware.PageMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "registry.web.submissions.SubmitOnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *SIGNIN_MIDDLEWARE,
    "registry.server.middleware.ErrorMiddleware",
]

ROOT_URLCONF = "registry.site.urls"
CSRF_FAILURE_VIEW = "registry.web.errors.csrf_failure"
AUTH_USER_MODEL = "accounts.User"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ANONYMOUS_USER_NAME = None
TIME_ZONE = "UTC"
USE_I18N = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [environment.ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = environment.static_url()
STATICFILES_DIRS = [environment.ASSETS / "static"]
STATICFILES_FINDERS = ["django.contrib.staticfiles.finders.FileSystemFinder"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_IMMUTABLE_FILE_TEST = "."

DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20
# The import page takes a whole folder.
DATA_UPLOAD_MAX_NUMBER_FILES = 5000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 6000
# The only Langfuse from which the import page fetches.
LANGFUSE_URL = os.environ.get("IMPRINT_LANGFUSE_URL", "")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "registry.site.logs.WithoutValues"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Django's request log names the path, which may hold a token. `refusal_for` logs faults.
    "loggers": {"django": {"handlers": [], "level": "CRITICAL"}},
}
