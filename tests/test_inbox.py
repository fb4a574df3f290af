import asyncio
import random

import pytest

from wt._inbox import Inbox


async def consuming(inbox, handle):
    task = asyncio.create_task(inbox.each(handle))
    await asyncio.sleep(0)
    return task


def test_an_item_is_handled_in_the_call_that_brings_it_until_the_handler_must_wait():
    async def scenario():
        seen, flow, room = [], [], asyncio.Event()
        inbox = Inbox(flow.append)
        task = await consuming(inbox, lambda item: seen.append(item) or (room.wait if item == 2 else None))
        for item in (1, 2, 3, 4):
            inbox.put(item)
        inbox.end()
        inbox.put(5)
        await asyncio.sleep(0)
        assert (seen, flow) == ([1, 2], [False])
        room.set()
        await task
        assert (seen, flow) == ([1, 2, 3, 4], [False, True])

    asyncio.run(scenario())


def test_a_handlers_error_goes_to_the_consumer_and_nothing_more_is_handled():
    async def scenario():
        seen, inbox = [], Inbox()

        def refuse(item):
            seen.append(item)
            inbox.put("brought about by the handler")
            raise PermissionError

        task = await consuming(inbox, refuse)
        inbox.put("first")
        inbox.put("second")
        with pytest.raises(PermissionError):
            await task
        assert seen == ["first"]

    asyncio.run(scenario())


def test_nothing_is_handled_from_the_moment_of_a_cancellation_and_nothing_is_lost():
    async def scenario():
        seen, inbox = [], Inbox()
        task = await consuming(inbox, seen.append)
        task.cancel()
        inbox.put("late")
        await asyncio.wait([task])
        assert (seen, await inbox.get()) == ([], "late")
        inbox.put("unwanted")
        inbox.end(discard=True)
        assert await inbox.get() is None

    asyncio.run(scenario())


@pytest.mark.parametrize("discard", [False, True])
def test_an_item_that_is_put_back_comes_first_unless_it_is_discarded_meanwhile(discard):
    async def scenario():
        seen, flow, room = [], [], asyncio.Event()
        inbox = Inbox(flow.append)

        def handle(item):
            return seen.append(item) if room.is_set() else inbox.put_back(item) or room.wait

        task = await consuming(inbox, handle)
        inbox.put(1)
        assert flow == [False]
        inbox.put(2)
        inbox.end(discard=discard)
        room.set()
        await task
        assert (seen, flow) == ([] if discard else [1, 2], [False, True])

    asyncio.run(scenario())


@pytest.mark.parametrize("seed", range(20))
def test_any_mixture_of_waits_and_nested_items_keeps_the_order(seed):
    async def scenario():
        chance, inbox, given, seen = random.Random(seed), Inbox(), [], []

        def give():
            given.append(len(given))
            inbox.put(given[-1])

        def handle(item):
            if len(given) < 200 and chance.random() < 0.2:
                give()
            seen.append(item)
            return (lambda: asyncio.sleep(0)) if chance.random() < 0.2 else None

        task = await consuming(inbox, handle)
        while len(given) < 200:
            give()
            for _ in range(chance.randrange(4)):
                await asyncio.sleep(0)
        inbox.end()
        await task
        assert seen == given

    asyncio.run(scenario())
