"""One pass over a StreamCluster: observe, put its children right, take one step, report."""

from dataclasses import replace
from typing import NamedTuple

import aiohttp

from streamcluster_operator.admin import AdminError
from streamcluster_operator.cluster.act import act
from streamcluster_operator.cluster.decide import decide, may_disrupt
from streamcluster_operator.cluster.listener_status import listener_statuses, listeners_ready
from streamcluster_operator.cluster.lookout import Lookout
from streamcluster_operator.cluster.maintain import Maintainer
from streamcluster_operator.cluster.observe import Observer, Sighting
from streamcluster_operator.cluster.observed import Action, Observed, Step
from streamcluster_operator.cluster.ownership import doomed, policy_in_force
from streamcluster_operator.cluster.statefulset import claimed_class, claimed_size, revision_of
from streamcluster_operator.cluster.status import CERTIFICATES, LISTENERS, PAUSED, findings, news
from streamcluster_operator.cluster.storage_class import Choice, choose_class
from streamcluster_operator.cluster.summary import summary
from streamcluster_operator.cluster.tls.report import is_imminent
from streamcluster_operator.cluster.wiring import Wirer, Wiring
from streamcluster_operator.events import announce
from streamcluster_operator.kinds import STORAGE_CLASS, Owner, annotation, condition_of
from streamcluster_operator.kube import Kube, RefusedError
from streamcluster_operator.options import Defaults
from streamcluster_operator.resources.cluster import (
    PAUSED_ANNOTATION,
    RESTART_ANNOTATION,
    ClusterSpec,
    ClusterStatus,
)
from streamcluster_operator.resources.conditions import Finding, conditions_from
from streamcluster_operator.resources.model import Manifest, dump, parse

# Watches and the lookout make a pass prompt. These are for what neither sees, such as a Node.
_SOONEST_SECONDS = 1.0
_WAITING_SECONDS = 10.0
_IDLE_SECONDS = 60.0
_TRUTH = {"True": True, "False": False}


class _Outcome(NamedTuple):
    sighting: Sighting
    # The claims and Secrets, as the pass has left them.
    data: list[Manifest]
    up_to_date: Finding
    step: Step | None = None
    wiring: Wiring | None = None


class ClusterReconciler:
    """Looks after one StreamCluster. What it keeps between passes only saves work."""

    def __init__(
        self, kube: Kube, http: aiohttp.ClientSession, defaults: Defaults, owner: Owner
    ) -> None:
        self.owner = owner
        self.lookout = Lookout()
        # The resourceVersion that the last whole pass was for.
        self.version = ""
        self._kube = kube
        self._defaults = defaults
        self._observer = Observer(kube, http, owner)
        self._wirer = Wirer(kube, owner)
        self._maintainer = Maintainer(kube, defaults, owner)
        self._delay = _SOONEST_SECONDS

    async def reconcile(self, resource: Manifest) -> float:
        """Returns the seconds until the next pass. A refused spec still gets a true status."""
        given = resource["spec"]
        previous = ClusterStatus.model_validate(resource.get("status", {}), extra="ignore")
        live = await self._observer.stateful_set()
        choice = await self._storage_class(given, live)
        spec = _spec_to_apply(resource, choice)
        wanted = (
            live["spec"]["replicas"] if live and isinstance(spec, Finding) else given["brokers"]
        )
        sighting = await self._observer.look(live, wanted, founded=bool(previous.cluster_id))
        sighting = _with(sighting, live, choice)
        outcome = _Outcome(sighting, sighting.data(), PAUSED)
        if spec is not PAUSED:
            outcome = await self._converge(resource, spec, sighting, choice)
        sighting, data, up_to_date, step, wiring = outcome

        observed, generation = sighting.observed, resource["metadata"]["generation"]
        found = findings(given, observed, up_to_date, choice.finding)
        status = summary(self.owner, observed, previous)
        found |= _report_wiring(status, wiring, observed, previous)
        status.observed_generation = generation
        status.deletion_policy = policy_in_force(self.owner, data)
        status.conditions = conditions_from(found, previous.conditions, generation, observed.now)
        await self._kube.set_status(resource, dump(status))
        for finding, warning in news(found, previous.conditions, acted=bool(step and step.acts)):
            await announce(self._kube, self.owner, finding.reason, finding.message, warning=warning)

        self.version = resource["metadata"]["resourceVersion"]
        self.lookout.post(observed.brokers, sighting.admins)
        waiting = step and step.action is not Action.NONE and observed.founded
        waiting = waiting or is_imminent(found.get(CERTIFICATES), status.tls, observed.now)
        longest = _WAITING_SECONDS if waiting else _IDLE_SECONDS
        unchanged = dump(status) == resource.get("status")
        self._delay = min(2 * self._delay, longest) if unchanged else _SOONEST_SECONDS
        return self._delay

    async def _converge(
        self, resource: Manifest, spec: ClusterSpec | Finding, sighting: Sighting, choice: Choice
    ) -> _Outcome:
        data = sighting.data()
        if old := doomed(self.owner, data):
            message = f"{old['kind']} {old['metadata']['name']} is going with an earlier cluster"
            return _Outcome(sighting, data, Finding(False, "EarlierClusterRemains", message))
        wiring = None
        try:
            # Before all else, so that no other fault keeps Delete in force.
            data = await self._maintainer.tend_data(sighting, resource["spec"]["deletionPolicy"])
            sighting = replace(sighting, secrets=tuple(data[: len(sighting.secrets)]))
            if sighting.stateful_set and not may_disrupt(sighting.observed, None):
                await self._maintainer.set_budget(0)  # a drain may be asking this very moment
            if isinstance(spec, Finding):
                return _Outcome(sighting, data, await self._hold(sighting, spec))
            wired = await self._wirer.wire(resource, spec, sighting)
            if isinstance(wired, Finding):
                return _Outcome(sighting, data, await self._hold(sighting, wired))
            wiring = wired
            if wiring.obstacle:
                held = await self._hold(sighting, wiring.obstacle)
                return _Outcome(sighting, data, held, None, wiring)
            observed = replace(sighting.observed, directions=wiring.directions)
            sighting = replace(sighting, observed=observed)
            restart, class_name = annotation(resource, RESTART_ANNOTATION), choice.name or ""
            live = await self._maintainer.apply(spec, wiring.setup, sighting, class_name, restart)
            sighting = _with(sighting, live, choice)
            step = await self._take_step(resource, spec, sighting)
        except RefusedError as error:
            refused = Finding(False, "ApplyRefused", str(error))
            return _Outcome(sighting, data, await self._hold(sighting, refused), None, wiring)
        up_to_date = Finding(step.action is Action.NONE, step.reason, step.message)
        return _Outcome(sighting, data, up_to_date, step, wiring)

    async def _storage_class(self, given: Manifest, live: Manifest | None) -> Choice:
        classes = await self._kube.find(STORAGE_CLASS, None)
        if live:  # a default that changes later does not move a cluster
            name = claimed_class(live)
            return choose_class(name, classes)._replace(name=name)
        wanted = given["storage"].get("className") or await self._observer.class_of_claims()
        return choose_class(wanted or self._defaults.storage_class, classes)

    async def _hold(self, sighting: Sighting, blocked: Finding) -> Finding:
        """The spec cannot be applied, but drains must still be kept safe."""
        try:
            if sighting.stateful_set:
                await self._maintainer.set_budget(may_disrupt(sighting.observed, None))
        except RefusedError as error:
            if str(error) != blocked.message:
                return blocked._replace(message=f"{blocked.message}; {error}")
        return blocked

    async def _take_step(self, resource: Manifest, spec: ClusterSpec, sighting: Sighting) -> Step:
        """A step that is refused gives way to the next, which may be what mends the refusal."""
        refusals: dict[str, str] = {}
        while True:
            step = decide(spec, replace(sighting.observed, refusals=refusals))
            await self._maintainer.set_budget(may_disrupt(sighting.observed, step))
            if not step.acts:
                return step
            try:
                await act(self._kube, spec, sighting, step)
            except RefusedError as error:
                refusals[step.message] = str(error)
            except AdminError as error:
                refusals[step.message] = f"a broker {error}"
            else:
                break
        if condition_of(resource, "UpToDate").get("message") != step.message:
            await announce(self._kube, self.owner, step.reason, step.message)
            if step.warning:
                await announce(
                    self._kube, self.owner, "BelowMinimumISR", step.warning, warning=True
                )
        return step


def _report_wiring(
    status: ClusterStatus, wiring: Wiring | None, observed: Observed, previous: ClusterStatus
) -> dict[str, Finding]:
    """Fills in the status, and returns the conditions. What the pass did not reach stays."""
    found = {
        each.type: Finding(_TRUTH.get(each.status), each.reason, each.message)
        for each in previous.conditions
        if each.type in (LISTENERS, CERTIFICATES)
    }
    if wiring is None:
        return found
    if not wiring.obstacle:
        status.listeners = listener_statuses(wiring.places, observed, previous.listeners)
        status.bootstrap_servers = status.listeners[0].bootstrap_servers
        found[LISTENERS] = listeners_ready(wiring.places, observed)
    status.tls = wiring.certified.status if wiring.certified else None
    found.pop(CERTIFICATES, None)
    return found | ({CERTIFICATES: wiring.certified.finding} if wiring.certified else {})


def _spec_to_apply(resource: Manifest, choice: Choice) -> ClusterSpec | Finding:
    """Or else why none is. Not every API server checks the CRD's rules when it scales."""
    if annotation(resource, PAUSED_ANNOTATION) == "true":
        return PAUSED
    try:
        spec = parse(ClusterSpec, resource["spec"], "spec")
    except ValueError as error:
        return Finding(False, "InvalidSpec", str(error))
    return spec if choice.name else choice.finding


def _with(sighting: Sighting, live: Manifest | None, choice: Choice) -> Sighting:
    observed = replace(
        sighting.observed,
        revision=revision_of(live) if live else None,
        claimed_size=claimed_size(live) if live else None,
        may_expand=choice.may_expand,
    )
    return replace(sighting, observed=observed, stateful_set=live)
