"""Each sequence takes a `Run`, and its `play` makes requests that build on the replies so far."""

from tests.differential.sequences.classic_groups import ClassicGroups
from tests.differential.sequences.consumer_groups import ConsumerGroups
from tests.differential.sequences.discovery import Discovery
from tests.differential.sequences.fetch_sessions import FetchSessions
from tests.differential.sequences.group_changes import GroupChanges
from tests.differential.sequences.producers import Producers
from tests.differential.sequences.records import Records
from tests.differential.sequences.replicas import Replicas
from tests.differential.sequences.settings import Settings
from tests.differential.sequences.topics import Topics
from tests.differential.sequences.transactions import Transactions
from tests.differential.sequences.users import Users

SEQUENCES = {
    "discovery": Discovery,
    "topics": Topics,
    "settings": Settings,
    "replicas": Replicas,
    "records": Records,
    "producers": Producers,
    "fetch-sessions": FetchSessions,
    "classic-groups": ClassicGroups,
    "consumer-groups": ConsumerGroups,
    "group-changes": GroupChanges,
    "transactions": Transactions,
    "users": Users,
}
