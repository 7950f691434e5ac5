"""One pass over a StreamBenchmark. The status, not the Job, remembers that it has run."""

import logging
from datetime import UTC, datetime

from streamcluster_operator.benchmark import names
from streamcluster_operator.benchmark.decide import held_up, standing_of, unbound_claim
from streamcluster_operator.benchmark.outcome import with_stored_result
from streamcluster_operator.benchmark.standing import Standing, failed, has_ended, is_over
from streamcluster_operator.benchmark.start import Starter
from streamcluster_operator.benchmark.turns import ticket_of
from streamcluster_operator.kinds import (
    CONFIG_MAP,
    JOB,
    POD,
    ROLE,
    ROLE_BINDING,
    Kind,
    Owner,
    is_terminating,
    owned_by,
)
from streamcluster_operator.kube import Kube
from streamcluster_operator.options import Defaults
from streamcluster_operator.pods import container_status, is_being_created
from streamcluster_operator.resources.benchmark import ENDED, BenchmarkStatus
from streamcluster_operator.resources.conditions import Finding, conditions_from, timestamp
from streamcluster_operator.resources.model import Manifest, dump

log = logging.getLogger(__name__)

_POLL_SECONDS = {"Queued": 3.0, "Waiting": 2.0, "Starting": 5.0, "Running": 15.0}
_RELEASED = ("Starting", "Running")


class BenchmarkReconciler:
    """Looks after one StreamBenchmark for as long as it exists."""

    def __init__(self, kube: Kube, starter: Starter, defaults: Defaults, owner: Owner) -> None:
        self.owner = owner
        self._kube = kube
        self._starter = starter
        self._defaults = defaults

    async def reconcile(self, resource: Manifest) -> float | None:
        """Returns the seconds until the next pass, if one is needed."""
        has_result = "result" in resource.get("status", {})
        if not is_over(resource):
            now = datetime.now(UTC)
            standing = await self._advance(resource, now)
            stored = None
            if standing.phase in (*_RELEASED, *ENDED):
                stored = await self._own(CONFIG_MAP, names.result_map(self.owner))
            if standing.phase in ENDED:
                standing = with_stored_result(standing, stored)
            await self._report(resource, standing, stored is not None, now)
            if standing.phase not in ENDED:
                return _POLL_SECONDS[standing.phase]
            log.info("%s/%s: %s", self.owner.namespace, self.owner.name, standing.message)
            has_result = standing.result is not None
        await self._wind_up(has_result)
        return None

    async def _advance(self, resource: Manifest, now: datetime) -> Standing:
        status = resource.get("status", {})
        found = await self._kube.get(JOB, self.owner.namespace, self.owner.name)
        job = found if found and owned_by(found, self.owner.uid) else None
        if "jobName" in status and (job is None or is_terminating(job)):
            return failed("JobDeleted", "the Job was deleted before the run ended")
        if job and not job["spec"].get("suspend"):
            return await self._follow(job, now)
        if status.get("phase") in _RELEASED:
            return failed("JobSuspended", "the Job was suspended before the run ended")
        return await self._starter.advance(resource, found, now)

    async def _follow(self, job: Manifest, now: datetime) -> Standing:
        pods = await self._pods(job)
        late, warning = held_up(job, pods), ""
        if late and (claim := unbound_claim(late)):
            warning = await self._kube.last_claim_warning(self.owner.namespace, claim)
        elif late and (late is job or is_being_created(late)):
            warning = await self._kube.last_warning(late)
        return standing_of(job, pods, warning, now, self._defaults.benchmark_start_seconds)

    async def _wind_up(self, has_result: bool) -> None:
        """Leaves no right, no pod that could load the cluster unseen, and no idle volume."""
        for kind in (ROLE_BINDING, ROLE):
            if right := await self._own(kind, names.account(self.owner)):
                await self._kube.delete(right)
        if (job := await self._own(JOB, self.owner.name)) is None:
            return
        pods = await self._pods(job)
        finished = [pod for pod in pods if _has_finished(pod)]
        if not has_ended(job) and not finished:
            await self._kube.delete(job)
        elif not has_ended(job) and not job["spec"].get("suspend"):
            # That stops the other pods, and keeps the logs of those that have ended.
            await self._kube.merge(job, {"spec": {"suspend": True}})
        elif has_ended(job) and has_result:
            for pod in finished:  # an ephemeral volume lasts as long as its pod
                if any("ephemeral" in volume for volume in pod["spec"].get("volumes", ())):
                    await self._kube.delete(pod)

    async def _own(self, kind: Kind, name: str) -> Manifest | None:
        found = await self._kube.get(kind, self.owner.namespace, name)
        return found if found and owned_by(found, self.owner.uid) else None

    async def _pods(self, job: Manifest) -> list[Manifest]:
        pods = await self._kube.find(POD, self.owner.namespace, self.owner.selector())
        return [each for each in pods if owned_by(each, job["metadata"]["uid"])]

    async def _report(
        self, resource: Manifest, standing: Standing, has_map: bool, now: datetime
    ) -> None:
        previous = BenchmarkStatus.model_validate(resource.get("status", {}), extra="ignore")
        generation = resource["metadata"]["generation"]
        found = {
            name: Finding(standing.phase == name, standing.reason, standing.message)
            for name in ENDED
        }
        has_job = previous.job_name or await self._own(JOB, self.owner.name)
        status = BenchmarkStatus(
            observed_generation=generation,
            phase=standing.phase,
            message=standing.message,
            job_name=self.owner.name if has_job else None,
            result_config_map=names.result_map(self.owner) if has_map else None,
            ticket=ticket_of(resource),
            turn_time=None if standing.phase == "Queued" else previous.turn_time or timestamp(now),
            completion_time=timestamp(now) if standing.phase in ENDED else None,
            result=standing.result,
            conditions=conditions_from(found, previous.conditions, generation, now),
        )
        await self._kube.set_status(resource, dump(status))


def _has_finished(pod: Manifest) -> bool:
    return "terminated" in container_status(pod, names.CONTAINER).get("state", {})
