"""Connections that have been accepted, and are each in the hands of a short task."""

import asyncio
import socket
from collections.abc import Callable, Coroutine


class Greetings:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._tasks: dict[asyncio.Task[None], None] = {}

    def start(
        self, connection: socket.socket, greet: Callable[[], Coroutine[None, None, None]]
    ) -> None:
        """The oldest gives way, so that idle strangers cannot keep a real caller out."""
        if len(self._tasks) >= self._limit:
            oldest = next(iter(self._tasks))
            del self._tasks[oldest]
            oldest.cancel()

        def ended(_task: object) -> None:
            self._tasks.pop(task, None)
            if task.cancelled():
                connection.close()

        task = asyncio.create_task(greet())
        self._tasks[task] = None
        task.add_done_callback(ended)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
