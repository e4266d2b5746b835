"""The `imprint` program, which is also `manage.py`."""

import os
import sys
from importlib.util import find_spec


def main() -> None:
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = _settings_for(sys.argv[1:])
    execute_from_command_line(sys.argv)


def _settings_for(arguments: list[str]) -> str:
    """Release commands load no server, so that they start fast and leave no data folder."""
    command = arguments[0] if arguments else "help"
    if "." not in command and find_spec(f"releases.management.commands.{command}"):
        return "releases.settings"
    return "registry.site.settings"
