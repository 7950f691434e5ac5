"""How a shard's process starts and ends. Shards fail together, and never limp on."""

import asyncio
import ctypes
import gc
import logging
import os
import resource
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn

import uvloop

logger = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
MOST_OPEN_FILES = 1 << 16


def raise_open_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_OPEN_FILES)
    if wanted > soft:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], MOST_OPEN_FILES)


def die_with_parent() -> None:
    """A shard also exits when its link to the first closes, but a hung one would not notice."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def leave(reason: str | None) -> NoReturn:
    """Exit at once. After a failure nothing more may be written, so nothing is tidied."""
    if reason:
        logger.error("exiting: %s", reason)
    logging.shutdown()
    os._exit(1 if reason else 0)


def run_forever(start: Coroutine[Any, Any, object]) -> NoReturn:
    loop = uvloop.new_event_loop()
    loop.set_exception_handler(_on_uncaught)
    _running = loop.run_until_complete(start)
    # What exists by now lives for good, and need not be walked by every full collection.
    gc.freeze()
    gc.set_threshold(10_000)
    loop.run_forever()
    leave("the event loop stopped")


def _on_uncaught(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A callback that broke off midway leaves state that no one should act on."""
    loop.default_exception_handler(context)
    if "exception" in context and not context.keys() & {"transport", "protocol", "future"}:
        leave("an internal error")
