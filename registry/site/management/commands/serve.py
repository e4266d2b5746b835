import os
import socket
import sys
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import connections
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.mp import WorkerProcess

from imprint_client.errors import Conflict, ErrorCode
from registry.addresses import remember_server_url
from registry.database.command import DatabaseCommand
from registry.onboarding.first_start import setup_path
from registry.server import metrics
from registry.server.worker import load_server

# Long polls count towards a worker's open requests, so this is far above the thread pool's size.
MAX_OPEN_REQUESTS = 16_384
STOP_SECONDS = 60


class Command(DatabaseCommand):
    help = "Migrates, then runs the production server. Example: serve --host 0.0.0.0 --port 8000 --workers 4"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        workers = min(os.cpu_count() or 1, 4)
        parser.add_argument("--workers", type=int, default=workers, help="Default: one a core, at most 4.")

    def run(self, **options: Any) -> None:
        address, port = _free_address(options["host"], options["port"]), options["port"]
        url = settings.PUBLIC_URL or f"http://{_reachable(options['host'])}:{port}"
        remember_server_url(url)
        self.stdout.write(f"Imprint is at {url}")
        if path := setup_path():
            self.stdout.write(f"Create the first admin at {url}{path}")
        self.stdout.flush()
        connections.close_all()
        _allow_many_connections()
        if sys.platform == "linux":
            # Workers forked from a loaded Django start at once and share its memory. granian has no
            # option for it.
            WorkerProcess._spawn_method = "fork"
            load_server()
        with metrics.shared_folder():
            Granian(
                "imprint",
                address=address,
                port=port,
                interface=Interfaces.RSGI,
                workers=options["workers"],
                websockets=False,
                backlog=4096,
                backpressure=MAX_OPEN_REQUESTS,
                log_level=LogLevels.error,
                respawn_failed_workers=True,
                workers_kill_timeout=STOP_SECONDS,
            ).serve(target_loader=load_server, wrap_loader=False)


def _allow_many_connections() -> None:
    """A process often starts with room for 1,024 files, which one gateway's long polls would fill."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4 * MAX_OPEN_REQUESTS)), hard))


def _reachable(host: str) -> str:
    return "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host


def _free_address(host: str, port: int) -> str:
    """granian shares a port with whatever listens there already, so ask first whether anything does."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server((address[0], port), family=family).close()
    except (OSError, OverflowError) as error:
        raise Conflict(ErrorCode.CANNOT_LISTEN, f"Cannot listen on {host}:{port}: {error}") from None
    return str(address[0])
