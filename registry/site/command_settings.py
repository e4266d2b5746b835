"""Settings for the commands that need no database: releases, import and export."""

INSTALLED_APPS = ["releases", "registry.transfer.remote"]
USE_I18N = False
LOGGING_CONFIG = None
