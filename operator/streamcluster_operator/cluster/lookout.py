"""Notices between passes that something has happened inside a cluster.

Replica lag shows in no Kubernetes object that the operator may watch. It does raise the metadata's
revision, so one question to one broker finds it, and the API server is left alone.
"""

from collections import deque
from collections.abc import Iterable

from streamcluster_broker.status import BrokerStatus, Pulse
from streamcluster_operator.admin import AdminClient, AdminError
from streamcluster_operator.cluster.broker import Broker


def _pulse(report: BrokerStatus) -> Pulse:
    return Pulse(revision=report.revision, ready=report.ready, reason=report.reason)


class Lookout:
    def __init__(self) -> None:
        self._posts: deque[tuple[AdminClient, Pulse]] = deque()

    def post(self, brokers: Iterable[Broker], admins: dict[int, AdminClient]) -> None:
        """Takes what a pass has seen as known."""
        self._posts = deque(
            (admins[each.id], _pulse(each.report)) for each in brokers if each.report
        )

    async def has_news(self) -> bool:
        """Asks the next broker in turn. After a yes it rests until the next pass."""
        posts = self._posts
        if not posts:
            return False
        posts.rotate()
        admin, known = posts[0]
        try:
            if await admin.pulse() == known:
                return False
        except AdminError:
            pass
        posts.clear()
        return True
