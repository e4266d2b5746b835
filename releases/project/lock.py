"""pack.lock, and the pinned content that is installed beside it."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.references import parse_number, parse_selector
from imprint_core import jsontext
from releases.documents import FORMAT, Document, digest, sha256
from releases.project.folder import Folder
from releases.project.manifest import MANIFEST, Manifest

LOCK = "pack.lock"
PIN_KEYS = ("id", "name", "version", "archive_sha256")
_NAME = r"[a-z0-9][a-z0-9._-]{0,99}"
_PATTERNS = {
    "name": f"{_NAME}/{_NAME}",
    "version": r"\.".join(["(0|[1-9][0-9]{0,8})"] * 3),
    "archive_sha256": "[0-9a-f]{64}",
}


@dataclass(frozen=True)
class Lock:
    pins: list[Document]
    # The pin that each dependency of pack.ael stands for.
    direct: dict[str, str]
    installed: dict[str, Document]

    @property
    def identity(self) -> str:
        return lock_identity(self.pins)


def graph(pins: Iterable[Document]) -> list[Document]:
    return [
        {key: pin[key] for key in PIN_KEYS} | {"dependencies": sorted(set(pin["dependencies"]))}
        for pin in sorted(pins, key=lambda pin: pin["id"])
    ]


def lock_identity(pins: Iterable[Document]) -> str:
    return digest(graph(pins))


def content_path(pin: Document) -> str:
    return f".package/{pin['name']}/{pin['version']}/content.json"


def included_pins(content: Document) -> dict[str, str]:
    """The archive digest of each version that this content includes, by id."""
    return {
        include["ref"]: include["contentHash"].removeprefix("sha256:")
        for include in content.get("includes", [])
    }


def load_lock(folder: Folder, manifest: Manifest) -> Lock | None:
    """The project's lock, if it has dependencies, checked against pack.ael and what is installed."""
    if not manifest.dependencies:
        return None
    pins = current_pins(folder, manifest)
    installed = {}
    for pin in pins:
        if (content := installed_content(folder, pin)) is not None:
            installed[pin["id"]] = content
            for needed in included_pins(content).keys() - set(pin["dependencies"]):
                raise graph_refusal(needed, f"{pin['id']} includes {needed}, which is not pinned for it")
    return Lock(graph(pins), direct_pins(manifest, pins), installed)


def current_pins(folder: Folder, manifest: Manifest) -> list[Document]:
    lock = read_lock(folder)
    if lock["manifest_sha256"] != manifest.sha256:
        raise _refusal(
            ErrorCode.PROMPT_LOCK_STALE,
            f"{MANIFEST} has changed since {LOCK} was resolved. Run pack-install.",
        )
    ids = {pin["id"] for pin in lock["packages"]}
    for pin in lock["packages"]:
        for needed in pin["dependencies"]:
            if needed not in ids:
                raise graph_refusal(needed, f"{pin['id']} depends on {needed}, which is not pinned")
    return lock["packages"]


def read_lock(folder: Folder) -> Document:
    if not folder.path(LOCK).exists():
        raise _refusal(
            ErrorCode.PROMPT_LOCK_MISSING,
            f"{MANIFEST} declares dependencies and there is no {LOCK}. Run pack-install.",
        )
    try:
        lock = folder.read_json(LOCK)
    except ImprintError as error:
        raise _refusal(
            ErrorCode.PROMPT_LOCK_UNREADABLE, f"{error.message} Restore it, or run pack-install --update."
        ) from None
    if problem := _malformed(lock):
        raise _refusal(
            ErrorCode.PROMPT_LOCK_UNREADABLE, f"{LOCK}: {problem}. Restore it, or run pack-install --update."
        )
    if (folder.root / lock["scope"]).resolve() != folder.root:
        raise _refusal(
            ErrorCode.PROMPT_LOCK_SCOPE,
            f"{LOCK} is for the folder {lock['scope']}, not this project. Run pack-install --update.",
            scope=lock["scope"],
        )
    return lock


def direct_pins(manifest: Manifest, pins: list[Document]) -> dict[str, str]:
    direct = {}
    for name, selector in manifest.dependencies.items():
        if not (pin := pin_for(pins, name, selector)):
            raise graph_refusal(name, f"The project depends on {name}@{selector}, which is not pinned")
        direct[name] = pin["id"]
    return direct


def pin_for(pins: list[Document], name: str, selector: str) -> Document | None:
    fitting = [pin for pin in pins if pin["name"] == name and _fits(pin, selector)]
    return max(fitting, key=lambda pin: ("requested" in pin, parse_number(pin["version"])), default=None)


def _fits(pin: Document, selector: str) -> bool:
    parsed = parse_selector(selector)
    if parsed.kind == "fingerprint":
        return parsed.text == f"sha256:{pin['archive_sha256']}"
    if parsed.kind == "label":
        return pin.get("requested", selector) == selector
    return parsed.matches(parse_number(pin["version"]))


def graph_refusal(pin: str, problem: str) -> Invalid:
    return _refusal(ErrorCode.PROMPT_LOCK_GRAPH, f"{problem}. Run pack-install.", pin=pin)


def installed_content(folder: Folder, pin: Document) -> Document | None:
    path = folder.path(content_path(pin))
    if not path.parent.exists():
        return None
    if not path.is_file():
        raise graph_refusal(pin["id"], f"{pin['id']} is only partly installed")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if sha256(data) != pin["archive_sha256"]:
        raise graph_refusal(pin["id"], f"The installed {pin['id']} has other content than its pin")
    try:
        content = jsontext.loads(data)
        included_pins(content)
    except (ImprintError, AttributeError, KeyError, TypeError):
        raise graph_refusal(pin["id"], f"The installed {pin['id']} is not a registry's content") from None
    return content


def _malformed(lock: Any) -> str | None:
    if not isinstance(lock, dict) or lock.get("format") != FORMAT:
        return f"not a lock of format {FORMAT}"
    for key, kind in (("scope", str), ("manifest_sha256", str), ("packages", list)):
        if not isinstance(lock.get(key), kind):
            return f"{key} is missing or malformed"
    for index, pin in enumerate(lock["packages"]):
        if problem := malformed_pin(pin):
            return f"packages[{index}]: {problem}"
    if len({pin["id"] for pin in lock["packages"]}) < len(lock["packages"]):
        return "a package is pinned twice"
    return None


def malformed_pin(pin: Any) -> str | None:
    if not isinstance(pin, dict):
        return "not a pin"
    for key, pattern in _PATTERNS.items():
        if not isinstance(pin.get(key), str) or not re.fullmatch(pattern, pin[key]):
            return f"{key} is missing or malformed"
    if pin.get("id") != f"{pin['name']}@{pin['version']}":
        return "id is not its name and version"
    needs = pin.get("dependencies")
    if not isinstance(needs, list) or not all(isinstance(needed, str) for needed in needs):
        return "dependencies is not a list of ids"
    return None


def _refusal(code: ErrorCode, message: str, **detail: str) -> Invalid:
    return Invalid(code, message, {"file": LOCK, **detail})
