"""A broker's PersistentVolumeClaim, and what is known of its volume."""

from dataclasses import dataclass
from decimal import Decimal

from streamcluster_operator.cluster.names import EMPTIED_ANNOTATION
from streamcluster_operator.kinds import annotation, is_terminating
from streamcluster_operator.resources.cluster import REPLACE_ANNOTATION
from streamcluster_operator.resources.model import Manifest, size_in_bytes

_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
_SELECTORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
    "Gt": "{key}>{values}",
    "Lt": "{key}<{values}",
}


@dataclass(frozen=True)
class Claim:
    manifest: Manifest
    # The proof that no node can reach its volume any more; else empty.
    lost: str = ""
    # Deleting the claim frees the volume for others. Known only for a broker that is not ready.
    recycled: bool = False

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])

    @property
    def volume(self) -> str:
        """Empty until it is bound."""
        return str(self.manifest["spec"].get("volumeName", ""))

    @property
    def terminating(self) -> bool:
        return is_terminating(self.manifest)

    @property
    def to_replace(self) -> bool:
        return annotation(self.manifest, REPLACE_ANNOTATION) == "true"

    @property
    def emptied(self) -> bool:
        return annotation(self.manifest, EMPTIED_ANNOTATION) == "true"

    @property
    def requested(self) -> str:
        return requested_size(self.manifest)

    @property
    def capacity(self) -> str | None:
        size: str | None = self.manifest.get("status", {}).get("capacity", {}).get("storage")
        return size


def requested_size(claim: Manifest) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def is_smaller(quantity: str, than: str) -> bool:
    return _bytes(quantity) < _bytes(than)


def _bytes(quantity: str) -> int:
    """Kubernetes rewrites 1.1Gi in thousandths of a byte, and keeps 1e10 as it is."""
    if quantity.endswith("m"):
        return int(quantity[:-1]) // 1000
    if quantity.endswith(("E", "Ei")):
        return size_in_bytes(quantity.replace("E", "P")) * (1024 if "i" in quantity else 1000)
    return int(Decimal(quantity)) if "e" in quantity.lower() else size_in_bytes(quantity)


def node_queries(volume: Manifest) -> list[dict[str, str]]:
    """The list queries that find the nodes that can reach a volume; none if any node can."""
    affinity = volume["spec"].get("nodeAffinity", {}).get("required", {})
    return [
        {
            "labelSelector": ",".join(
                _SELECTORS[each["operator"]].format(
                    key=each["key"], values=",".join(each.get("values", ()))
                )
                for each in term.get("matchExpressions", ())
            ),
            "fieldSelector": ",".join(
                f"{each['key']}{'=' if each['operator'] == 'In' else '!='}{each['values'][0]}"
                for each in term.get("matchFields", ())
            ),
        }
        for term in affinity.get("nodeSelectorTerms", ())
    ]


def proof_of_loss(volume: Manifest, nodes: list[Manifest]) -> str:
    """`nodes` are those that `node_queries` found. One that is cordoned or NotReady may return."""
    queries, name = node_queries(volume), volume["metadata"]["name"]
    if not queries or not all(map(_is_out_of_service, nodes)):
        return ""
    if nodes:
        names = ", ".join(sorted({node["metadata"]["name"] for node in nodes}))
        return f"volume {name} is on {names}, which is out of service"
    wanted = " or ".join(",".join(filter(None, query.values())) for query in queries)
    return f"volume {name} needs a node with {wanted}, and there is none"


def _is_out_of_service(node: Manifest) -> bool:
    return any(taint["key"] == _OUT_OF_SERVICE for taint in node["spec"].get("taints", ()))
