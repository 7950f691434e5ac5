"""Looks at a cluster's pods and asks each running broker how it is."""

import asyncio
from dataclasses import replace
from http import HTTPStatus

import aiohttp
import msgspec
from yarl import URL

from streamcluster_broker.status import BrokerStatus, admin_token
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.names import ADMIN_PORT, Names
from streamcluster_operator.kinds import POD, Owner, owned_by
from streamcluster_operator.kube import Kube
from streamcluster_operator.pods import is_being_created
from streamcluster_operator.resources.model import Manifest

_TIMEOUT = aiohttp.ClientTimeout(total=3)
_MAX_REPORT_BYTES = 1 << 20


async def observe_brokers(
    kube: Kube,
    http: aiohttp.ClientSession,
    owner: Owner,
    stateful_set: Manifest | None,
    count: int,
    key: bytes,
) -> tuple[Broker, ...]:
    named = Names(owner.namespace, owner.name)
    pods = {
        pod["metadata"]["name"]: pod
        for pod in await kube.find(POD, owner.namespace, owner.selector())
        if stateful_set and owned_by(pod, stateful_set["metadata"]["uid"])
    }

    async def observe(broker: Broker) -> Broker:
        if broker.pod is None:
            warning = await kube.last_warning(stateful_set) if stateful_set else ""
            return replace(broker, warning=warning)
        if is_being_created(broker.pod):
            return replace(broker, warning=await kube.last_warning(broker.pod))
        if broker.running and (host := broker.pod["status"].get("podIP")):
            url = URL.build(scheme="http", host=host, port=ADMIN_PORT, path="/status")
            return await ask(http, url, key, broker)
        return broker

    brokers = (Broker(n, named.broker(n), pods.get(named.broker(n))) for n in range(count))
    return tuple(await asyncio.gather(*map(observe, brokers)))


async def ask(http: aiohttp.ClientSession, url: URL, key: bytes, broker: Broker) -> Broker:
    """The broker with its report, or with the reason why it gave none."""
    headers = {"Authorization": f"Bearer {admin_token(key)}"}
    try:
        # Whoever owns the namespace chooses the image, so the answer is not trusted.
        async with http.get(url, headers=headers, timeout=_TIMEOUT, allow_redirects=False) as reply:
            if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                silence = "holds another key than its Secret; restore that, or delete all the pods"
                return replace(broker, silence=silence)
            if reply.status != HTTPStatus.OK:
                return replace(broker, silence=f"answers /status with HTTP {reply.status}")
            body = b""
            while chunk := await reply.content.read(_MAX_REPORT_BYTES - len(body)):
                body += chunk
        report = msgspec.json.decode(body, type=BrokerStatus)
    except (aiohttp.ClientError, TimeoutError):
        return replace(broker, silence=f"does not answer the operator on port {url.port}")
    except msgspec.DecodeError as error:
        return replace(broker, silence=f"gave an unreadable status: {error}")
    return replace(broker, report=report)
