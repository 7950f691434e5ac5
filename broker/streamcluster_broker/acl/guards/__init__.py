"""One guard for each request. Under `authorization: acl`, a request without one is not served."""

import logging
from typing import Any

from streamcluster_broker.acl.authorizer import Authorizer
from streamcluster_broker.acl.guards import cluster, groups, offsets, records, topics, transactions
from streamcluster_broker.acl.guards.parts import Guard, Guards, Serve
from streamcluster_broker.api.call import Call, Handlers

logger = logging.getLogger(__name__)

GUARDS: Guards = {
    **cluster.GUARDS,
    **groups.GUARDS,
    **offsets.GUARDS,
    **records.GUARDS,
    **topics.GUARDS,
    **transactions.GUARDS,
}


def guarded(handlers: Handlers, authorizer: Authorizer) -> Handlers:
    for request in handlers.keys() - GUARDS.keys():
        logger.error("not serving %s, since no rule says who may send it", request.__name__)
    return {
        request: _behind(GUARDS[request], serve, authorizer)
        for request, serve in handlers.items()
        if request in GUARDS
    }


def _behind(guard: Guard, serve: Serve, authorizer: Authorizer) -> Serve:
    known = authorizer.clients.get

    def handle(call: Call, request: Any) -> None:
        if call.is_peer:
            serve(call, request)
            return
        client = call.principal, call.client_host
        rights = known(client) or authorizer.rights_of(*client)
        if rights.is_super:
            serve(call, request)
        else:
            guard(rights, call, request, serve)

    return handle
