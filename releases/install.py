"""Resolving a project's dependencies in the registry, and installing what the lock pins."""

from functools import cached_property
from urllib.parse import quote

from msgspec import UNSET

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, ImprintError, Invalid, NotFound
from imprint_client.references import parse_selector
from imprint_client.transport import Server
from imprint_core.models import ModelError, parse
from releases.differences import moved_pins
from releases.documents import FORMAT, JsonObject, check_digest, digest, write_atomically, write_json
from releases.project import Project, lock
from releases.project.lock import LockedPin, LockFile
from releases.project.manifest import MANIFEST

EVERYTHING = "*"


def install(project: Project, update: str | None = None, frozen: bool = False) -> JsonObject:
    """Nothing is written until every pin is resolved and verified."""
    if not project.path(MANIFEST).exists():
        raise Invalid(ErrorCode.FILE_UNREADABLE, f"{project.root} has no {MANIFEST}.", {"file": MANIFEST})
    manifest, registry = project.manifest, _Registry()
    if frozen:
        pins = before = lock.current_pins(project, manifest)
        lock.direct_pins(manifest, pins)
    else:
        before = _earlier_pins(project, update)
        pins = _resolve(project, registry, before, update)
    missing = {pin.id: registry.content(pin) for pin in pins if _installed(project, pin) is None}
    paths = {pin.id: project.path(lock.content_path(pin)) for pin in pins}
    for name, content in missing.items():
        write_atomically(paths[name], canonical_bytes(content))
    if not frozen:
        written = LockFile(scope=".", manifest_sha256=manifest.sha256, packages=pins)
        write_json(project.path(lock.LOCK), written)
    identity, moved = digest(lock.graph(pins)) if pins else None, moved_pins(before, pins)
    return {"format": FORMAT, "lock": identity, "packages": pins, "moved": moved, "installed": list(missing)}


class _Registry:
    def __init__(self) -> None:
        self._contents: dict[str, JsonObject] = {}

    @cached_property
    def _server(self) -> Server:
        return Server(timeout=60)

    def resolve(self, name: str, selector: str) -> LockedPin:
        reference = f"{name}@{selector}"
        try:
            answer = self._server.request("GET", f"/resolve/{quote(reference, safe='/@')}")
        except ImprintError as error:
            raise error.reworded(f"{reference}: {error.message}", pin=reference) from None
        archive = str(answer.get("contentHash")).removeprefix("sha256:")
        check_digest(archive, answer.get("content"), f"What the registry sent for {reference}")
        self._contents[archive] = answer["content"]
        return _pin(f"{name}@{answer.get('version')}", archive)

    def content(self, pin: LockedPin) -> JsonObject:
        if pin.archive_sha256 not in self._contents:
            self.resolve(pin.name, pin.version)
        if pin.archive_sha256 not in self._contents:
            cause = f"The registry holds other content for {pin.id} than its pin. Run pack-install --update."
            raise Invalid(ErrorCode.PROMPT_LOCK_GRAPH, cause, {"pin": pin.id})
        return self._contents[pin.archive_sha256]


def _earlier_pins(project: Project, update: str | None) -> list[LockedPin]:
    try:
        return lock.read_lock(project).packages
    except Invalid as error:
        # A damaged lock is not replaced unasked: that would move every pin.
        if error.code == ErrorCode.PROMPT_LOCK_MISSING or update == EVERYTHING:
            return []
        raise


def _resolve(
    project: Project, registry: _Registry, before: list[LockedPin], update: str | None
) -> list[LockedPin]:
    dependencies = project.manifest.dependencies
    update = update and update.strip().lower()
    if update not in (None, EVERYTHING, *dependencies):
        known = ", ".join(dependencies) or "none"
        message = f"{MANIFEST} has no dependency {update}. It has: {known}."
        raise NotFound(ErrorCode.DEPENDENCY_NOT_FOUND, message)
    direct = {}
    for name, selector in dependencies.items():
        kept = None if update in (EVERYTHING, name) else _kept(before, name, selector)
        direct[name] = _pin(kept.id, kept.archive_sha256) if kept else registry.resolve(name, selector)
    pins: dict[str, LockedPin] = {}
    waiting = list(direct.values())
    for pin in waiting:
        if pins.setdefault(pin.id, pin) is pin:
            included = lock.included_pins(_installed(project, pin) or registry.content(pin))
            pin.dependencies = sorted(included)
            waiting += (_pin(name, archive) for name, archive in included.items())
    names = [pin.name for pin in pins.values()]
    for name, pin in direct.items():
        if parse_selector(dependencies[name]).kind == "label" or names.count(name) > 1:
            pin.requested = dependencies[name]
    return [pins[name] for name in sorted(pins)]


def _kept(pins: list[LockedPin], name: str, selector: str) -> LockedPin | None:
    if parse_selector(selector).kind == "label":
        pins = [pin for pin in pins if pin.requested is not UNSET]
    return lock.pin_for(pins, name, selector)


def _pin(pin_id: str, archive: str) -> LockedPin:
    name, _, version = pin_id.partition("@")
    pin = {"id": pin_id, "name": name, "version": version, "archive_sha256": archive, "dependencies": []}
    try:
        return parse(LockedPin, pin)
    except ModelError as error:
        message = f"The registry's answer for {pin_id} is unusable: {lock.describe_faults(error)}."
        raise Invalid(ErrorCode.UNEXPECTED_ANSWER, message) from None


def _installed(project: Project, pin: LockedPin) -> JsonObject | None:
    """The pin's content, if it is in place and whole. Anything else is fetched again."""
    try:
        return lock.installed_content(project, pin)
    except Invalid as error:
        if error.code != ErrorCode.PROMPT_LOCK_GRAPH:
            raise
        return None
