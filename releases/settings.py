"""Settings for the release commands, which need no database and no server."""

INSTALLED_APPS = ["releases"]
USE_I18N = False
LOGGING_CONFIG = None
