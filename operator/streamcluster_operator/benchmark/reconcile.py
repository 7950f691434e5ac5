"""One pass over a StreamBenchmark. The status, not the Job, remembers that it has run."""

import logging
from datetime import UTC, datetime
from http import HTTPStatus

from streamcluster_operator.benchmark.decide import (
    Standing,
    awaiting_cluster,
    failed,
    has_ended,
    standing_of,
)
from streamcluster_operator.benchmark.job import job as wanted_job
from streamcluster_operator.children import name_taken
from streamcluster_operator.kinds import CLUSTER, JOB, POD, Owner, is_terminating, owned_by
from streamcluster_operator.kube import Kube, RefusedError
from streamcluster_operator.options import Defaults
from streamcluster_operator.pods import is_being_created
from streamcluster_operator.resources.benchmark import BenchmarkStatus, StreamBenchmarkSpec
from streamcluster_operator.resources.conditions import Finding, conditions_from, timestamp
from streamcluster_operator.resources.model import Manifest, dump, parse

log = logging.getLogger(__name__)

_ENDED = ("Complete", "Failed")
_POLL_SECONDS = {"Waiting": 2.0, "Starting": 5.0, "Running": 30.0}


def is_over(benchmark: Manifest) -> bool:
    return benchmark.get("status", {}).get("phase") in _ENDED


class BenchmarkReconciler:
    """Looks after one StreamBenchmark for as long as it exists."""

    def __init__(self, kube: Kube, defaults: Defaults, owner: Owner) -> None:
        self.owner = owner
        self._kube = kube
        self._defaults = defaults
        self._job: Manifest | None = None

    async def reconcile(self, resource: Manifest) -> float | None:
        """Returns the seconds until the next pass, if one is needed."""
        found = await self._kube.get(JOB, self.owner.namespace, self.owner.name)
        self._job = found if found and owned_by(found, self.owner.uid) else None
        if not is_over(resource):
            now = datetime.now(UTC)
            standing = await self._advance(resource, None if self._job else found, now)
            await self._report(resource, standing, now)
            if standing.phase not in _ENDED:
                return _POLL_SECONDS[standing.phase]
            log.info("%s/%s: %s", self.owner.namespace, self.owner.name, standing.message)
        if self._job and not has_ended(self._job):
            # It was given up on, so it must not start later and load the cluster unseen.
            await self._kube.delete(self._job)
        return None

    async def _advance(self, resource: Manifest, other: Manifest | None, now: datetime) -> Standing:
        """`other` is a Job of the same name that is not this benchmark's."""
        patience = self._defaults.benchmark_start_seconds
        made = "jobName" in resource.get("status", {})
        if made and (self._job is None or is_terminating(self._job)):
            return failed("JobDeleted", "the Job was deleted before the run ended")
        if self._job and not self._job["spec"].get("suspend"):
            return await self._follow(self._job, now)
        if other and self.owner.may_adopt(other):
            message = "the Job of an earlier benchmark of this name is still there"
            return Standing("Waiting", "WaitingForEarlierJob", message)
        if other:
            return failed("JobRefused", str(name_taken(other)))

        name = resource["spec"].get("cluster")
        cluster = await self._kube.get(CLUSTER, self.owner.namespace, name) if name else None
        waiting = awaiting_cluster(resource, cluster, now, patience)
        if self._job is None:
            if refusal := await self._create(resource, held=waiting is not None):
                return refusal
        elif not waiting:
            released = self._job | {"spec": self._job["spec"] | {"suspend": False}}
            self._job = await self._kube.replace(released)
        return waiting or Standing("Starting", "PodNotStarted", "the pod has not started")

    async def _create(self, resource: Manifest, *, held: bool) -> Standing | None:
        try:
            spec = parse(StreamBenchmarkSpec, resource["spec"], "spec")
            # Unlike a plain create, apply refuses a misspelt field in `affinity`.
            self._job = await self._kube.apply(
                wanted_job(self.owner, spec, self._defaults, held=held)
            )
        except ValueError as error:
            return failed("InvalidSpec", str(error))
        except RefusedError as error:
            if error.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.CONFLICT):
                raise
            return failed("JobRefused", str(error))
        return None

    async def _follow(self, job: Manifest, now: datetime) -> Standing:
        pods = await self._kube.find(POD, self.owner.namespace, self.owner.selector())
        pod = next((each for each in pods if owned_by(each, job["metadata"]["uid"])), None)
        warning = ""
        if pod is None or is_being_created(pod):
            warning = await self._kube.last_warning(pod or job)
        return standing_of(job, pod, warning, now, self._defaults.benchmark_start_seconds)

    async def _report(self, resource: Manifest, standing: Standing, now: datetime) -> None:
        previous = BenchmarkStatus.model_validate(resource.get("status", {}), extra="ignore")
        generation = resource["metadata"]["generation"]
        found = {
            name: Finding(standing.phase == name, standing.reason, standing.message)
            for name in _ENDED
        }
        status = BenchmarkStatus(
            observed_generation=generation,
            phase=standing.phase,
            message=standing.message,
            job_name=self.owner.name if self._job else previous.job_name,
            completion_time=timestamp(now) if standing.phase in _ENDED else None,
            result=standing.result,
            conditions=conditions_from(found, previous.conditions, generation, now),
        )
        await self._kube.set_status(resource, dump(status))
