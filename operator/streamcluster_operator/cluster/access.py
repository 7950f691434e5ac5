"""The brokers' identity, and the two Secrets that outlive a StreamCluster with its volumes."""

from streamcluster_operator.children import account_with
from streamcluster_operator.cluster.names import KEY_FIELD, Names
from streamcluster_operator.kinds import SECRET, SERVICE_ACCOUNT, Owner
from streamcluster_operator.resources.model import Manifest


def register(owner: Owner, named: Names) -> Manifest:
    """Only brokers write its data."""
    return owner.child(SECRET, named.register, outlives=True)


def key_secret(owner: Owner, named: Names, key: str) -> Manifest:
    return owner.child(
        SECRET, named.key, outlives=True, immutable=True, stringData={KEY_FIELD: key}
    )


def permissions(owner: Owner, named: Names, *, has_register: bool = True) -> list[Manifest]:
    if not has_register:
        return [owner.child(SERVICE_ACCOUNT, named.account, automountServiceAccountToken=False)]
    only_the_register = {
        "apiGroups": [""],
        "resources": ["secrets"],
        "resourceNames": [named.register],
        "verbs": ["get", "patch"],
    }
    return account_with(owner, named.account, [only_the_register])
