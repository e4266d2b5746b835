"""pack.ael: a project's dependencies and its defaults for the release commands."""

from msgspec import Struct, field

from imprint_client.errors import ImprintError
from imprint_client.references import parse_reference
from imprint_core.models import Model
from releases.documents import sha256
from releases.project.folder import Folder
from releases.project.toml import Name, bad_key, parse_table, read_toml

MANIFEST = "pack.ael"


class ReleaseTable(Model):
    store: str | None = None
    tenant: str | None = None
    configuration: str | None = None


class ManifestFile(Model):
    dependencies: dict[str, Name] = {}
    release: ReleaseTable = field(default_factory=ReleaseTable)


class Manifest(Struct):
    sha256: str
    # The selector of each dependency, by its name in the one spelling that the lock uses.
    dependencies: dict[str, str]
    release: ReleaseTable


def read_manifest(folder: Folder) -> Manifest:
    text = folder.read_text(MANIFEST) if folder.path(MANIFEST).exists() else ""
    written = parse_table(ManifestFile, read_toml(text, MANIFEST), MANIFEST)
    dependencies: dict[str, str] = {}
    for key, selector in written.dependencies.items():
        try:
            reference = parse_reference(f"{key}@{selector.strip()}")
        except ImprintError as error:
            problem = f"is not a dependency: {error.message.rstrip('.')}"
            raise bad_key(MANIFEST, f"dependencies.{key}", problem) from None
        name = f"{reference.registry}/{reference.name}"
        if name in dependencies:
            raise bad_key(MANIFEST, f"dependencies.{key}", f"names {name} a second time")
        dependencies[name] = selector.strip()
    return Manifest(sha256(text.encode()), dependencies, written.release)
