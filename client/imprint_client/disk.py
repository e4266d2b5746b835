"""Versions on disk, for a process that starts while the server is down."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import ErrorCode, ImprintError, Invalid
from .references import parse_number, parse_reference, parse_selector, split_reference
from .results import Version

logger = logging.getLogger("imprint_client")


class CacheFolder:
    """The last good answer to each reference. Each server and key has its own part of the folder."""

    def __init__(self, folder: str | os.PathLike[str], url: str, api_key: str) -> None:
        self._folder = Path(folder).expanduser().absolute() / _file_name(f"{url}\n{api_key}")

    def load(self, reference: str) -> Version | None:
        try:
            return Version.from_answer(reference, json.loads(self._path(reference).read_bytes()))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, ImprintError) as error:
            logger.warning("The saved copy of %s cannot be used: %s", reference, error)
            return None

    def save(self, reference: str, version: Version) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._folder, suffix=".tmp", delete=False) as file:
                json.dump(version.as_answer(), file)
            os.replace(file.name, self._path(reference))
        except OSError as error:
            # A full or read-only disk must not fail a call that has its answer.
            logger.warning("%s cannot be saved in the cache folder: %s", reference, error)

    def forget(self, reference: str) -> None:
        with suppress(OSError):
            self._path(reference).unlink()

    def forget_all(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, reference: str) -> Path:
        return self._folder / f"{_file_name(repr(tuple(split_reference(reference))))}.json"


class InstalledPins:
    """What a project's `pack.lock` pins, and `pack-install` has put beside it."""

    def __init__(self, lock: str | os.PathLike[str]) -> None:
        path = Path(lock).expanduser().absolute()
        self._root = path.parent
        try:
            pins = json.loads(path.read_bytes())["packages"]
            self._pins = sorted(pins, key=lambda pin: parse_number(pin["version"]), reverse=True)
            for pin in pins:
                parse_reference(f"{pin['name']}@sha256:{pin['archive_sha256']}")
        except OSError as error:
            message = f"{path} cannot be read: {error.strerror}."
            raise Invalid(ErrorCode.PROMPT_LOCK_MISSING, message) from None
        except (LookupError, TypeError, ValueError, ImprintError):
            message = f"{path} is not a lock that pack-install wrote."
            raise Invalid(ErrorCode.PROMPT_LOCK_UNREADABLE, message) from None

    def load(self, reference: str) -> Version | None:
        # The project's own choice comes before a pin that is only there because another includes it.
        for pin in sorted(self._matching(reference), key=lambda pin: "requested" not in pin)[:1]:
            try:
                data = (self._root / f".package/{pin['name']}/{pin['version']}/content.json").read_bytes()
                return Version(f"{pin['name']}@{pin['version']}", f"sha256:{pin['archive_sha256']}", data)
            except (OSError, ImprintError) as error:
                logger.warning("The installed copy of %s cannot be used: %s", reference, error)
        return None

    def save(self, reference: str, version: Version) -> None:
        """Only `pack-install` changes a lock."""

    def forget(self, reference: str) -> None:
        refused = self._matching(reference)
        self._pins = [pin for pin in self._pins if pin not in refused]

    def forget_all(self) -> None:
        self._pins = []

    def _matching(self, reference: str) -> list[dict[str, Any]]:
        _, registry, name, text = split_reference(reference)
        selector = parse_selector(text)
        return [
            pin
            for pin in self._pins
            if pin["name"] == f"{registry}/{name}"
            and (
                selector.text in (pin.get("requested"), f"sha256:{pin['archive_sha256']}")
                or selector.matches(parse_number(pin["version"]))
            )
        ]


def _file_name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
