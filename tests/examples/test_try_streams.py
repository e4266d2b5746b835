"""Try's stream of events, as the server and a proxy carry it."""

import json
import threading
from contextlib import ExitStack, contextmanager

from registry.catalog import drafts
from registry.server import scheduler
from tests.admin.helpers import Visitor
from tests.admin.test_proxy import proxied  # noqa: F401
from tests.decisions.fake_provider import Raw
from tests.examples.streaming import Halfway, event
from tests.pages.scenery import draft_url
from tests.support.server import wait_until
from tests.support.world import prompt


@contextmanager
def trying(visitor, draft):
    headers = {"X-CSRFToken": visitor.cookies["csrftoken"]}
    with visitor.stream(
        "POST", f"{draft_url(draft)}/try", data={"input.name": "Ada"}, headers=headers
    ) as response:
        assert response.status_code == 200
        yield (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def first_text(events):
    return next(each["text"] for each in events if "text" in each)


def signed_in(visitor, world):
    visitor.sign_in(world.admin.email)
    return visitor, drafts.open_draft(world.access, "greeting", content=prompt("Hi {{name}}"))


def test_nginx_passes_text_on_at_once_and_hangs_up_with_its_client(proxied, world, model):  # noqa: F811
    model.says(reply := Halfway())
    with trying(*signed_in(proxied[1](), world)) as events:
        assert first_text(events) == "HI ADA"
    wait_until(lambda: reply.abandoned == ["Hi Ada"])


def test_open_streams_hold_no_thread(server, world, model):
    model.says(reply := Halfway())
    visitor, draft = signed_in(Visitor(server.url), world)
    with ExitStack() as opened:
        streams = [opened.enter_context(trying(visitor, draft)) for _ in range(2 * scheduler.THREADS)]
        assert {first_text(events) for events in streams} == {"HI ADA"}
        assert visitor.get("/r/support").status_code == 200
        reply.go_on.set()
        assert all("HI ADA and the rest." in [*events][-2]["html"] for events in streams)
    assert "Traceback" not in server.output


def test_a_reader_who_pauses_holds_up_no_provider_and_misses_nothing(server, world, model):
    pieces, written = [f"{number:999} " for number in range(8000)], threading.Event()

    def write(connection):
        for piece in pieces:
            connection.sendall(event(piece))
        connection.sendall(event(None, "stop"))
        written.set()

    model.says(Raw(body=write, headers={"Content-Type": "text/event-stream"}))
    with trying(*signed_in(Visitor(server.url), world)) as events:
        wait_until(written.is_set)
        _, *texts, side, _ = events
    assert "".join(pieces).startswith("".join(each["text"] for each in texts))
    assert "".join(pieces) in side["html"]
