"""The `imprint` program, which is also `manage.py`."""

import gc
import io
import os
import sys
from importlib import import_module
from importlib.util import find_spec

from registry.site import command_settings

OVERVIEW = """\
Usage: imprint COMMAND [ARGUMENTS]. `imprint COMMAND --help` explains one, with an example.

On the server's database (IMPRINT_DATA, DATABASE_URL)
  serve, create-organization, create-key, invite, reset-link, load-samples
  add-local-provider, prune-decisions, verify, backup, restore, migrate

Through a server's API (IMPRINT_URL, IMPRINT_API_KEY)
  import, export

In a project's folder
  pack-install, eval, prompt diff, prompt-diff, prompt-package, prompt-plan, deploy
  prompt-publish, prompt-activate, prompt-promote, prompt-rollback, prompt-status
  run-admit, run-finish

Django's own commands, such as `check --deploy` and `dbshell`, work too."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output is often redirected to a file that a later command reads, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            _run()
        finally:
            print(end="", flush=True)
    except BrokenPipeError:
        # Python flushes once more at exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit("Stopped, because the program that read the output has ended.")


def _run() -> None:
    if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
        print(OVERVIEW)
        return
    # Django names the program after this in every usage line.
    arguments = ["imprint", *sys.argv[1:]]
    if module := _command_without_database(sys.argv[1]):
        # Django's own entry point loads its URL and model layers, which would double the start.
        os.environ["DJANGO_SETTINGS_MODULE"] = command_settings.__name__
        # What is imported lives to the end, so collecting it would only slow the start and the exit.
        gc.disable()
        command = import_module(module).Command()
        gc.freeze()
        gc.enable()
        command.run_from_argv(arguments)
        return
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "registry.site.settings"
    try:
        import_module("registry.site.settings")
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    execute_from_command_line(arguments)


def _command_without_database(name: str) -> str | None:
    modules = [f"{app}.management.commands.{name}" for app in command_settings.INSTALLED_APPS]
    return next(filter(find_spec, modules), None) if name[:1].isalpha() and "." not in name else None
