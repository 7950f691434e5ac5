"""Waits share one timer, and none may end late for it."""

import asyncio
import gc
import weakref
from unittest.mock import Mock

from streamcluster_client.inbox import Inbox


def watched_loop():
    return Mock(create_future=asyncio.get_running_loop().create_future)


async def test_a_later_deadline_sets_no_timer_and_an_earlier_one_replaces_it():
    inbox, loop = Inbox(), watched_loop()
    for deadline in (10, 11, None, 12, 5):
        waiter = inbox.wait(loop, deadline)
        inbox.wake()
        assert waiter.done()
    assert [call.args[0] for call in loop.call_at.call_args_list] == [10, 5]
    loop.call_at.return_value.cancel.assert_called_once()


async def test_the_timer_ends_every_wait_and_the_next_sets_another():
    inbox, loop = Inbox(), watched_loop()
    waiters = [inbox.wait(loop, 10), inbox.wait(loop, 20)]
    loop.call_at.call_args.args[1]()
    assert all(each.done() for each in waiters)
    assert not inbox.wait(loop, 20).done()
    assert loop.call_at.call_args.args[0] == 20


async def test_cancelled_waits_do_not_pile_up():
    inbox, loop = Inbox(), asyncio.get_running_loop()
    first = weakref.ref(inbox.wait(loop, None))
    first().cancel()
    inbox.wait(loop, None)
    gc.collect()
    assert first() is None
