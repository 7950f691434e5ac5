"""One pass over all the StreamUsers of a cluster: revoke, tell the brokers, publish, report."""

import logging
from datetime import UTC, datetime
from http import HTTPStatus

import aiohttp

from streamcluster_operator.admin import AdminError
from streamcluster_operator.cluster.entrance import entrances, read_keyring
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.events import announce
from streamcluster_operator.kinds import CLUSTER, SECRET, USER, Owner, annotation, is_terminating
from streamcluster_operator.kube import Kube, RefusedError
from streamcluster_operator.resources.cluster import PAUSED_ANNOTATION
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.model import Manifest, dump
from streamcluster_operator.resources.user import UserSpec
from streamcluster_operator.user.decide import Plan, plan
from streamcluster_operator.user.facts import Declared, Setting
from streamcluster_operator.user.roster import Entry, Roster
from streamcluster_operator.user.secret import Contents, secret_patch, user_secret
from streamcluster_operator.user.status import (
    PASSING,
    UNAVAILABLE,
    change_of,
    needs_warning,
    status_of,
)

log = logging.getLogger(__name__)

_SOON_SECONDS = 3.0


class UsersPass:
    """It keeps nothing between passes, and the cluster need not exist.

    A declared user that no resource names is revoked, so a deletion needs no finalizer.
    """

    def __init__(
        self, kube: Kube, http: aiohttp.ClientSession, named: Names, now: datetime | None = None
    ) -> None:
        self._kube = kube
        self._http = http
        self._named = named
        self._now = now or datetime.now(UTC)
        self._must_retry = False

    async def run(self) -> float | None:
        """Returns the seconds until the next pass, if that should be before the resync."""
        namespace, name = self._named
        users = [
            Declared.of(each)
            for each in await self._kube.find(USER, namespace)
            if each["spec"]["cluster"] == name and not is_terminating(each)
        ]
        await self._read_secrets(users)
        cluster = await self._kube.get(CLUSTER, namespace, name)
        if cluster is None or is_terminating(cluster):
            missing = Finding(False, "ClusterNotFound", f"there is no StreamCluster {name} here")
            findings = {each.name: missing for each in users}
        elif annotation(cluster, PAUSED_ANNOTATION) == "true":
            paused = Finding(None, "ClusterPaused", f"the StreamCluster {name} is paused")
            findings = {each.name: paused for each in users}
        else:
            findings = await self._keep(cluster, users)
        for user in users:
            await self._report(user, findings[user.name])
        is_passing = any(each.reason in PASSING for each in findings.values())
        return _SOON_SECONDS if is_passing or self._must_retry else None

    async def _keep(self, cluster: Manifest, users: list[Declared]) -> dict[str, Finding]:
        # First, so that no refused write holds up a revocation. A resource without its own
        # Secret may have taken the place of a deleted one, whose credential must not live on.
        roster = await self._roster(cluster, {each.name for each in users if each.own_secret})
        if not users:
            return {}
        neighbours = await self._kube.find(CLUSTER, self._named.namespace)
        setting = Setting.of(cluster, neighbours, await read_keyring(self._kube, self._named))
        plans = {each.name: plan(each, setting, self._now) for each in users}
        if isinstance(roster, Roster):
            # A first Secret goes before the brokers, who must have no user without one. Any later
            # credential goes to them first, so that no client is given one that they refuse.
            for user in users:
                contents = plans[user.name].contents
                if contents and not user.secret and (fault := await self._publish(user, contents)):
                    plans[user.name] = Plan(fault, None)
        hindrances = await self._tell_brokers(roster, users, plans)
        findings = {}
        for user in users:
            finding, _, contents, meanwhile = plans[user.name]
            if hindrance := hindrances.get(user.name):
                contents, finding = meanwhile, hindrance if finding.holds else finding
            fault = await self._publish(user, contents) if contents else None
            findings[user.name] = fault or finding
        return findings

    async def _read_secrets(self, users: list[Declared]) -> None:
        namespace = self._named.namespace
        for user in users:
            user.secret = await self._kube.get(SECRET, namespace, user.name)
            if isinstance(user.spec, UserSpec) and user.spec.password_from:
                user.source = await self._kube.get(SECRET, namespace, user.spec.password_from.name)

    async def _roster(self, cluster: Manifest, kept: set[str]) -> Roster | Finding:
        """With all other users revoked."""
        if not cluster.get("status", {}).get("readyBrokers"):
            return Finding(None, UNAVAILABLE, f"no broker of {self._named.cluster} is ready")
        ways = await entrances(self._kube, self._named)
        try:
            roster = await Roster.read((each.admin(self._http), each.key) for each in ways)
            gone = await roster.keep_only(kept)
        except AdminError as error:
            return self._unavailable(error)
        if gone:
            message = f"revoked the credentials, ACLs and quotas of {', '.join(gone)}"
            await announce(self._kube, Owner.of(cluster), "UsersRevoked", message)
        return roster

    async def _tell_brokers(
        self, roster: Roster | Finding, users: list[Declared], plans: dict[str, Plan]
    ) -> dict[str, Finding]:
        """By name, why the brokers may not have a user as planned."""
        if isinstance(roster, Finding):
            return dict.fromkeys(plans, roster)
        entries = [
            Entry(each.owner, each.spec, credential)
            for each in users
            if isinstance(each.spec, UserSpec) and (credential := plans[each.name].credential)
        ]
        try:
            refused = await roster.put(entries)
        except AdminError as error:
            return dict.fromkeys(plans, self._unavailable(error))
        return {
            name: Finding(False, "Refused", f"the brokers refuse this user: {why}")
            for name, why in refused.items()
        }

    def _unavailable(self, error: AdminError) -> Finding:
        log.warning("the users of %s/%s: a broker %s", *self._named, error)
        self._must_retry = True
        return Finding(None, UNAVAILABLE, f"no broker of {self._named.cluster} takes its users now")

    async def _publish(self, user: Declared, contents: Contents) -> Finding | None:
        """Why not, if it is refused."""
        wanted, old = user_secret(user.owner, contents), user.held
        try:
            if user.own_secret is None:
                user.secret = await self._kube.create(wanted)
            elif patch := secret_patch(user.own_secret, wanted):
                user.secret = await self._kube.merge(user.own_secret, patch)
        except RefusedError as error:
            self._must_retry |= error.status == HTTPStatus.CONFLICT
            return _not_written(user.name, error)
        if change := change_of(user.name, old, contents.credential):
            await announce(self._kube, user.owner, *change)
        return None

    async def _report(self, user: Declared, finding: Finding) -> None:
        try:
            await self._kube.set_status(user.resource, dump(status_of(user, finding, self._now)))
        except RefusedError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            self._must_retry = True  # it was edited during the pass
            return
        if needs_warning(user, finding):
            await announce(self._kube, user.owner, finding.reason, finding.message, warning=True)


def _not_written(name: str, error: RefusedError) -> Finding:
    """The API server's own words may quote the Secret, and so may a webhook's."""
    causes = ("exceeded quota", "immutable", "admission webhook", "ValidatingAdmissionPolicy")
    cause = next((f" ({each})" for each in causes if each in str(error)), "")
    message = f"the API server refuses Secret {name} with HTTP {error.status:d}{cause}"
    return Finding(False, "SecretNotWritten", message)
