"""pack.ael: a project's dependencies and its defaults for the release commands."""

from dataclasses import dataclass

from imprint_client.errors import ImprintError
from imprint_client.references import parse_reference
from releases.documents import sha256
from releases.project.folder import Folder
from releases.project.tables import Table

MANIFEST = "pack.ael"


@dataclass(frozen=True)
class Manifest:
    sha256: str
    dependencies: dict[str, str]
    store: str | None
    tenant: str | None
    configuration: str | None


def read_manifest(folder: Folder) -> Manifest:
    text = folder.read_text(MANIFEST) if folder.path(MANIFEST).exists() else ""
    top = Table.parse(text, MANIFEST, ("dependencies", "release"))
    release = top.table("release", ("store", "tenant", "configuration"))
    return Manifest(
        sha256=sha256(text.encode()),
        dependencies=_dependencies(top.table("dependencies", None)),
        store=release.get("store", str),
        tenant=release.get("tenant", str),
        configuration=release.get("configuration", str),
    )


def _dependencies(table: Table) -> dict[str, str]:
    dependencies: dict[str, str] = {}
    for key in table.values:
        selector = table.name(key)
        try:
            reference = parse_reference(f"{key}@{selector}")
        except ImprintError as error:
            raise table.error(key, f"is not a dependency: {error.message.rstrip('.')}") from None
        name = f"{reference.registry}/{reference.name}"
        if name in dependencies:
            raise table.error(key, f"names {name} a second time")
        dependencies[name] = selector
    return dependencies
