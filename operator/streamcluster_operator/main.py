"""The operator process: one event loop, which watches and reconciles while it holds the Lease."""

import asyncio
import logging
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from streamcluster_broker.errors import StartupError
from streamcluster_operator.controller import Controller
from streamcluster_operator.kube import Kube, RefusedError, UnreachableError, in_cluster
from streamcluster_operator.lease import Lease
from streamcluster_operator.options import Options
from streamcluster_operator.watches import watch

log = logging.getLogger(__name__)


def serve(options: Options) -> None:
    """Returns on SIGTERM or SIGINT. Raises StartupError if it cannot start, or go on."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kopf").setLevel(logging.WARNING)
    asyncio.run(_serve(options))


async def _serve(options: Options) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):  # kopf takes these over once it runs
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with aclosing(await Kube.connect()) as kube, aiohttp.ClientSession() as http:
        controller = Controller(kube, http, options)
        await _check_access(controller)
        # A pod's name is its own, so a restarted container need not wait out its former self.
        identity = socket.gethostname() + ("" if in_cluster() else f"-{secrets.token_hex(4)}")
        lease = Lease(kube, options.lease_namespace, options.lease_name, identity)
        controller.metrics.leader.set_function(lambda: lease.held)
        async with (
            serving(options.health_port, "/healthz", partial(_health, controller, lease)),
            serving(options.metrics_port, "/metrics", controller.metrics.answer),
        ):
            log.info("waiting for the Lease %s/%s", options.lease_namespace, options.lease_name)
            await _until_one_ends(lease.acquire(), stop.wait())
            if not lease.held:
                return
            log.info("holding the Lease as %s", identity)
            await _until_one_ends(
                controller.run(),
                lease.keep(),
                watch(controller.queue.add, options.namespaces, stop),
            )
            if not lease.held:
                raise StartupError("could not renew the Lease, so another pod may be acting now")
            await lease.release()


async def _check_access(controller: Controller) -> None:
    try:
        await controller.resync()
    except (RefusedError, UnreachableError) as error:
        if isinstance(error, RefusedError) and error.status == HTTPStatus.NOT_FOUND:
            raise StartupError("the CRDs are not installed; apply crds/ or the chart") from None
        raise StartupError(f"cannot list the resources: {error}") from None


async def _until_one_ends(*coroutines: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    await asyncio.gather(*pending, return_exceptions=True)
    for task in done:
        task.result()


async def _health(controller: Controller, lease: Lease, _: web.Request) -> web.Response:
    if not lease.held:
        return web.Response(text="standing by")
    if controller.is_stalled():
        return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE, text="stalled")
    return web.Response(text="acting")


@asynccontextmanager
async def serving(port: int, path: str, handler: Handler) -> AsyncIterator[None]:
    application = web.Application()
    application.router.add_get(path, handler)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, port=port).start()
        except OSError as error:
            raise StartupError(f"cannot listen on port {port}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()
