import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from imprint_core import providers
from imprint_core.providers import is_outage
from imprint_core.providers.streams import Stream
from tests.decisions.fake_provider import Raw, chat_reply
from tests.providers.support import QUESTION, chat, failure


def delta(finish_reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}


def wire(*events):
    return "".join(f"data: {it if isinstance(it, str) else json.dumps(it)}\n\n" for it in events).encode()


def streamed(*events):
    return Raw(body=wire(*events), headers={"Content-Type": "text/event-stream"})


@given(st.lists(st.text(min_size=1), min_size=1), st.sampled_from(["\n", "\r\n"]), st.integers(1, 40))
def test_a_stream_reads_the_same_however_it_is_cut(pieces, end, size):
    events = [*(json.dumps(delta(content=it), ensure_ascii=False) for it in pieces), "[DONE]"]
    data = "".join(f": still here{end}{end}event: x{end}data:{it}{end}{end}" for it in events).encode()

    async def chunks():
        for start in range(0, len(data), size):
            yield data[start : start + size]

    passed = []
    body = asyncio.run(Stream(passed.append, lambda: None).read(chunks()))
    assert (passed, body["choices"][0]["message"]["content"]) == (pieces, "".join(pieces))


def test_a_character_may_come_in_halves_but_not_stay_one(fake, scripted):
    pieces = []
    fake.says(streamed(delta(content="a\ud83d"), delta("stop", content="\ude42")))
    assert (chat(scripted, on_text=pieces.append).text, pieces) == ("a🙂", ["a", "🙂"])
    fake.says(streamed(delta(content="a\ud83d"), delta("stop")))
    assert failure(chat, scripted, on_text=pieces.append).code == "invalid_answer"


def part(name=None, arguments="", **more):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


@pytest.mark.parametrize(
    "parts",
    [
        [part("a", index=0, id="x"), part("b", '{"n": 2}', index=1, id="y"), part(None, '{"n": 1}', index=0)],
        [part("a", '{"n": 1}', index=0, id=""), part("b", '{"n": 2}', index=0, id="")],
        [part("a", '{"n":', id="x"), part(None, " 1}"), part("b", '{"n": 2}', id="y")],
        [
            part("a", '{"n":', index=0, id="x"),
            part("a", " 1}", index=0, id="x"),
            part("b", {"n": 2}, index=1),
        ],
    ],
    ids=["interleaved", "one index", "no index", "repeated name"],
)
def test_calls_made_together_stay_apart(fake, scripted, parts):
    fake.says(streamed(*parts, delta("stop")))
    calls = chat(scripted, on_text=pytest.fail).tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("a", '{"n": 1}'), ("b", '{"n": 2}')]


@pytest.mark.parametrize(
    "first", [chat_reply("Hello"), Raw(400, {"error": {"message": "Verify to stream.", "param": "stream"}})]
)
def test_a_provider_that_ignores_or_refuses_streaming_gives_one_piece(fake, scripted, first):
    pieces = []
    fake.says(first, chat_reply("Hello"))
    assert (chat(scripted, on_text=pieces.append).text, pieces) == ("Hello", ["Hello"])
    assert len(fake.requests) == 1 or fake.requests[1]["body"].keys() == {"model", "messages"}


@pytest.mark.parametrize("end", [[], [{"error": {"message": "Overloaded"}}], [[{"error": {"code": 503}}]]])
def test_a_broken_stream_is_tried_again_only_before_its_first_text(fake, scripted, end):
    pieces = []
    fake.says(streamed(delta(reasoning_content="Hm"), *end), streamed(delta(content="Hel"), *end))
    error = failure(chat, scripted, on_text=pieces.append)
    assert (is_outage(error), pieces, len(fake.requests)) == (True, ["Hel"], 2)


@pytest.mark.parametrize(
    "event", ["<html>", "7", delta(content=7), {"choices": 1}, delta(tool_calls=[3]), "[]"]
)
def test_nonsense_in_a_stream_is_a_failure(fake, scripted, event):
    fake.says(streamed(event, "[DONE]"))
    assert failure(chat, scripted, on_text=pytest.fail).code == "invalid_answer"


@pytest.mark.parametrize(
    ("piece", "times_out"), [(wire(delta(content="a")), False), (b": waiting\n\n", True)]
)
def test_text_puts_off_the_time_out_and_a_keep_alive_does_not(scripted, piece, times_out):
    """The loop's clock jumps 20 s for each piece, against a time-out of 30 s."""

    async def run():
        loop, jumped, passed = asyncio.get_running_loop(), [0], asyncio.Queue()
        real_time = loop.time
        loop.time = lambda: real_time() + jumped[0]

        async def serve(reader, writer):
            await reader.readuntil(b"}]")
            writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            for _ in range(5):
                jumped[0] += 20
                writer.write(piece)
                await (asyncio.sleep(0.01) if times_out else passed.get())
            writer.write(wire("[DONE]"))
            writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1") as server:
            provider = replace(scripted, url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
            return await providers.chat(provider, QUESTION, on_text=passed.put_nowait)

    if times_out:
        assert failure(asyncio.run, run()).code == "provider_timeout"
    else:
        assert asyncio.run(run()).text == "aaaaa"
