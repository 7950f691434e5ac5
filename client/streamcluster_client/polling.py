"""Keeps an event loop from sleeping, so that no message waits for its thread to be woken."""

import asyncio
import os
from time import perf_counter
from typing import Self

# A turn of the loop did some work if it took this many times as long as the shortest.
_IDLE_FACTOR = 3
_MOST_TURNS_UNYIELDED = 8


class BusyPolling:
    """While one is entered, the running loop polls its sockets without ever waiting.

    After each turn in which the loop had nothing to do, it offers the core to whoever else can
    run there, such as a broker on the same machine.
    """

    def __init__(self) -> None:
        self._next: asyncio.Handle | None = None
        self._began = 0.0
        self._idle_turn = 1.0
        self._unyielded = 0

    def start(self) -> None:
        if self._next is None:
            self._call_soon = asyncio.get_running_loop().call_soon
            self._next = self._call_soon(self._turn)

    def stop(self) -> None:
        if self._next is not None:
            self._next.cancel()
            self._next = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _turn(self) -> None:
        self._next = self._call_soon(self._turn)
        now = perf_counter()
        took = now - self._began
        if 0 < took * _IDLE_FACTOR < self._idle_turn:
            self._idle_turn = took * _IDLE_FACTOR
        # Work is usually followed by more: a read wakes a task, which then writes.
        if took > self._idle_turn and self._unyielded < _MOST_TURNS_UNYIELDED:
            self._unyielded += 1
            self._began = now
        else:
            self._unyielded = 0
            os.sched_yield()
            self._began = perf_counter()
