import csv
import io
import json
import os
import re
import subprocess
import threading
from base64 import b64encode
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import openpyxl

from imprint_core import files
from registry.catalog.models import Version
from registry.transfer import batches
from registry.transfer.exporting import export_zip
from registry.transfer.importing import import_items
from registry.transfer.items import Options
from registry.transfer.readers import sources
from tests.support.server import MANAGE

KEYS = {"LANGFUSE_PUBLIC_KEY": "pk-test", "LANGFUSE_SECRET_KEY": "sk-test"}


def as_files(texts):
    encoded = {path: text.encode() if isinstance(text, str) else text for path, text in texts.items()}
    return {path: lambda data=data: data for path, data in encoded.items()}


def as_xlsx(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def sheet(*rows, header=("name", "text")):
    out = io.StringIO()
    csv.writer(out).writerows([header, *rows])
    return {"prompts.csv": out.getvalue()}


def exported(access):
    with export_zip(access) as file:
        return files.unzip(file.read(), "export")


@dataclass
class Kept:
    """All that an export must keep of a version and its entry."""

    facts: tuple
    typed: str
    accepted_break: bool


def everything(slug):
    def kept(version):
        entry = version.entry
        facts = (
            (entry.name, entry.title, entry.description, entry.tags, entry.latest and entry.latest.number),
            list(entry.aliases.order_by("pk").values_list("name", flat=True)),
            (version.number, version.content_hash, version.canonical, version.include_depth),
            (version.note, version.author, version.published_at),
            version.withdrawn and version.withdrawal.reason,
            sorted(version.aliases.values_list("number", flat=True)),
            [label.name for label in version.labels.all()],
            sorted(
                (
                    each.reference.partition("/")[2],
                    each.included.content_hash,
                    each.included.entry.registry.slug == slug,
                )
                for each in version.inclusions.all()
            ),
        )
        return Kept(facts, json.dumps(version.typed_content), version.accepted_break)

    versions = Version.objects.filter(entry__registry__slug=slug).order_by("entry__name", "position")
    return list(map(kept, versions))


def write_files(folder, texts):
    for path, read in as_files(texts).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(read())
    return folder


def run_import(access, found, syntax="", **options):
    """Imports within this process. `found` is what a reader gives, or texts by path."""
    plan = batches.plan(
        sources.read_files(as_files(found), syntax=syntax) if isinstance(found, dict) else found
    )
    options, outcomes = Options(**options), []
    for batch in plan.batches:
        items = batch.to_send(options.dry_run, {each.source: each.ref for each in outcomes})
        outcomes += batch.own(import_items(access, items, options))
    return outcomes + plan.settled


def brief(outcomes):
    return [f"{each.status} {each.ref.partition('/')[2] or each.source}" for each in outcomes]


def command(*arguments, stdout=subprocess.PIPE, **env):
    return subprocess.run(
        [*MANAGE, *map(str, arguments)],
        env=os.environ | env,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
    )


class MockLangfuse:
    """Langfuse's v2 prompt API on loopback. A test checks it against the real SDK."""

    def __init__(self):
        self.prompts = {}
        # Statuses to answer with before anything else, and statuses for single versions.
        self.hiccups, self.broken = [], {}
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = mock.answer(self.path, self.headers.get("Authorization"))
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def add(self, name, prompt, labels=(), version=None, **more):
        versions = self.prompts.setdefault(name, {})
        for other in versions.values():
            other["labels"] = [each for each in other["labels"] if each not in (*labels, "latest")]
        version = version or max(versions, default=0) + 1
        kind = "text" if isinstance(prompt, str) else "chat"
        versions[version] = {"name": name, "version": version, "type": kind, "prompt": prompt, "config": {}}
        versions[version] |= {"labels": [*labels, "latest"], "tags": [], "commitMessage": None, **more}

    def answer(self, target, authorization):
        if authorization != "Basic " + b64encode(":".join(KEYS.values()).encode()).decode():
            return 401, {"message": "Invalid credentials."}
        if self.hiccups:
            return self.hiccups.pop(), {"message": "Slow down."}
        url = urlsplit(target)
        query = {key: int(value) if value.isdigit() else value for key, value in parse_qsl(url.query)}
        if url.path == "/api/public/v2/prompts":
            return 200, self.listing(query["page"], query["limit"])
        folder, _, name = url.path.rpartition("/")
        wanted = unquote(name), query.get("version")
        found = self.prompts.get(wanted[0], {}).get(wanted[1]) if folder == "/api/public/v2/prompts" else None
        if wanted in self.broken or not found:
            return self.broken.get(wanted, 404), {"message": "Prompt not found."}
        return 200, found if query.get("resolve") == "false" else self.resolved(found)

    def resolved(self, found):
        def text(tag):
            versions = self.prompts[tag[1]].values()
            [named] = (each for each in versions if tag[2] in (str(each["version"]), *each["labels"]))
            return json.dumps(self.resolved(named)["prompt"])[1:-1]

        return json.loads(re.sub(r"@@@langfusePrompt:name=(.*?)\|\w+=(.*?)@@@", text, json.dumps(found)))

    def listing(self, page, limit):
        listed = [
            {"name": name, "type": versions[max(versions)]["type"], "versions": list(versions)[::-1]}
            | {"labels": [], "tags": [], "lastUpdatedAt": "2025-01-01T00:00:00.000Z", "lastConfig": {}}
            for name, versions in self.prompts.items()
        ]
        meta = {
            "page": page,
            "limit": limit,
            "totalItems": len(listed),
            "totalPages": -(-len(listed) // limit),
        }
        return {"data": listed[(page - 1) * limit : page * limit], "meta": meta}
