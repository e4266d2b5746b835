"""The `imprint` program, which is also `manage.py`."""

import os
import sys
from importlib.util import find_spec


class BadEnvironment(Exception):
    """A variable of the operator's environment cannot be used."""


def main() -> None:
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = _settings_for(sys.argv[1:])
    try:
        execute_from_command_line(sys.argv)
    except BadEnvironment as error:
        sys.exit(str(error))


def _settings_for(arguments: list[str]) -> str:
    """Commands that need no database load no server, so that they start fast and leave no data folder."""
    from registry.site.command_settings import INSTALLED_APPS

    command = arguments[0] if arguments else "help"
    if "." not in command and any(
        find_spec(f"{app}.management.commands.{command}") for app in INSTALLED_APPS
    ):
        return "registry.site.command_settings"
    return "registry.site.settings"
