import asyncio

from registry.decisions import recording


def test_records_that_wait_together_share_a_write_even_if_one_caller_leaves(monkeypatch):
    written = []

    async def scenario():
        started, release = asyncio.Event(), asyncio.Event()

        async def in_thread(_, records):
            started.set()
            await release.wait()
            if "bad" in records:
                raise OSError
            written.append(records)

        monkeypatch.setattr(recording, "in_thread", in_thread)
        first = asyncio.create_task(recording.commit("bad"))
        await started.wait()
        leaves, stays = (asyncio.create_task(recording.commit(each)) for each in "ab")
        await asyncio.sleep(0)
        leaves.cancel()
        release.set()
        return await asyncio.gather(first, leaves, stays, return_exceptions=True)

    assert list(map(type, asyncio.run(scenario()))) == [OSError, asyncio.CancelledError, type(None)]
    assert written == [["a", "b"]]
