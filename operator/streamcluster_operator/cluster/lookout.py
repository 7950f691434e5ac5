"""Notices between passes that something has happened inside a cluster.

Replica lag shows in no Kubernetes object that the operator may watch. It does raise the metadata's
revision, so one question to one broker finds it, and the API server is left alone.
"""

from collections import deque
from collections.abc import Iterable

from streamcluster_broker.status import BrokerStatus
from streamcluster_operator.admin import AdminClient, AdminError
from streamcluster_operator.cluster.broker import Broker


def _gist(report: BrokerStatus) -> object:
    return report.revision, report.ready, report.reason, report.cpu.pinned


class Lookout:
    def __init__(self) -> None:
        self._posts: deque[tuple[AdminClient, object]] = deque()

    def post(self, brokers: Iterable[Broker], admins: dict[int, AdminClient]) -> None:
        """Takes what a pass has seen as known."""
        self._posts = deque(
            (admins[each.id], _gist(each.report)) for each in brokers if each.report
        )

    async def has_news(self) -> bool:
        """Asks the next broker in turn. After a yes it rests until the next pass."""
        posts = self._posts
        if not posts:
            return False
        posts.rotate()
        admin, known = posts[0]
        try:
            if _gist(await admin.status()) == known:
                return False
        except AdminError:
            pass
        posts.clear()
        return True
