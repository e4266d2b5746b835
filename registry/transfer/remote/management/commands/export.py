import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.transport import Server
from imprint_core import files
from registry.transfer.export_format import ENTRY
from registry.transfer.naming import abridged
from registry.transfer.remote import folder
from registry.transfer.remote.command import RemoteCommand

MAX_UNPACKED_BYTES = 4096 * files.MIB


class Command(RemoteCommand):
    help = (
        "Writes a registry of the server at IMPRINT_URL as readable files, with the key in IMPRINT_API_KEY. "
        "Example: export support-export/ --registry support"
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="A new or empty folder, or an earlier export to update.")
        parser.add_argument("--overwrite", action="store_true", help="Also replace files that were edited.")
        super().add_arguments(parser)

    def run(self, server: Server, registry_path: str, **options: Any) -> None:
        path = options["path"]
        try:
            folder.check_target(path, registry_path.rpartition("/")[2])
            archive = server.download(f"{registry_path}/export")
            exported = files.unzip(archive, "The server's export", MAX_UNPACKED_BYTES)
            doubtful = [] if options["overwrite"] else folder.check_unedited(path, exported)
            folder.write(path, exported)
        except OSError as error:
            raise Invalid(ErrorCode.INVALID_FILE, f"{error.filename or path}: {error.strerror}.") from None
        entries = [json.loads(data) for name, data in exported.items() if name.endswith(f"/{ENTRY}")]
        versions = sum(len(entry["versions"]) for entry in entries)
        report = {"folder": str(path), "entries": len(entries), "versions": versions}
        summary = f"Exported to {path}. Entries: {len(entries):,}. Versions: {versions:,}."
        if doubtful:
            report["replacedUnchecked"] = doubtful
            listed = abridged(doubtful, folder.MOST_LISTED)
            summary += f"\nReplaced, with no checksum to show whether they were edited: {listed}."
        self.stdout.write(json.dumps(report) if options["json"] else summary)
