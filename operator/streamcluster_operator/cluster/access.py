"""The brokers' identity, and the two Secrets that outlive a StreamCluster with its volumes."""

from streamcluster_operator.cluster.names import KEY_FIELD, Names
from streamcluster_operator.kinds import ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT, Owner
from streamcluster_operator.resources.model import Manifest


def register(owner: Owner, named: Names) -> Manifest:
    """Only brokers write its data."""
    return owner.child(SECRET, named.register, outlives=True)


def key_secret(owner: Owner, named: Names, key: str) -> Manifest:
    return owner.child(
        SECRET, named.key, outlives=True, immutable=True, stringData={KEY_FIELD: key}
    )


def permissions(owner: Owner, named: Names) -> list[Manifest]:
    only_the_register = {
        "apiGroups": [""],
        "resources": ["secrets"],
        "resourceNames": [named.register],
        "verbs": ["get", "patch"],
    }
    return [
        owner.child(SERVICE_ACCOUNT, named.account),
        owner.child(ROLE, named.account, rules=[only_the_register]),
        owner.child(
            ROLE_BINDING,
            named.account,
            roleRef={
                "apiGroup": "rbac.authorization.k8s.io",
                "kind": "Role",
                "name": named.account,
            },
            subjects=[
                {"kind": "ServiceAccount", "name": named.account, "namespace": named.namespace}
            ],
        ),
    ]
