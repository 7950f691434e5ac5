"""Where a released benchmark stands, as a pure function of its Job, its pods and the time."""

from datetime import datetime

from streamcluster_operator.benchmark.names import CONTAINER, VOLUME
from streamcluster_operator.benchmark.outcome import Worker, failed_workers, outcome, workers_of
from streamcluster_operator.benchmark.standing import Standing, failed, has_ended, seconds_since
from streamcluster_operator.kinds import is_terminating
from streamcluster_operator.pods import IMAGE_PULL_FAILED, Trouble, trouble_of
from streamcluster_operator.resources.model import Manifest

# The kubelet has tried a few times by then.
_PULL_SECONDS = 60
# Once the leader has ended or a worker has failed, the others get this long to follow.
_FOLLOW_SECONDS = 30


def standing_of(
    job: Manifest, pods: list[Manifest], warning: str, now: datetime, patience: int
) -> Standing:
    """`warning` is the last warning Event of what `held_up` returns."""
    workers = workers_of(job, pods)
    decisive = [each for each in workers if each.ended and (each.number == 0 or each.has_failed)]
    if has_ended(job) or any(_is_long_over(each, now) for each in decisive):
        return outcome(job, workers)
    late = _first_late(workers)
    if late is None or decisive:
        name = job["metadata"]["name"]
        leader = workers[0].pod if len(workers) > 1 else None
        log = leader["metadata"]["name"] if leader else f"job/{name}"
        return Standing("Running", "Running", f"follow it with: kubectl logs -f {log}")
    if late.number in failed_workers(job):
        return outcome(job, workers)
    reason, message = _trouble(late.pod, warning)
    since = job.get("status", {}).get("startTime")
    if late.pod and reason == IMAGE_PULL_FAILED:
        since, patience = late.pod["status"].get("startTime"), min(patience, _PULL_SECONDS)
    if since and seconds_since(since, now) > patience:
        return failed(reason, f"after {patience} s, {message}")
    return Standing("Starting", reason, message)


def held_up(job: Manifest, pods: list[Manifest]) -> Manifest | None:
    """The first pod that has not started, or the Job if that pod does not exist."""
    late = _first_late(workers_of(job, pods))
    return None if late is None else late.pod or job


def unbound_claim(pod: Manifest) -> str | None:
    """The claim of a disk run's pod, until that pod has a node."""
    spec = pod.get("spec", {})
    has_claim = any("ephemeral" in volume for volume in spec.get("volumes", ()))
    return f"{pod['metadata']['name']}-{VOLUME}" if has_claim and "nodeName" not in spec else None


def _is_long_over(worker: Worker, now: datetime) -> bool:
    moment = worker.ended.get("finishedAt")
    return moment is not None and seconds_since(moment, now) > _FOLLOW_SECONDS


def _first_late(workers: list[Worker]) -> Worker | None:
    def has_started(worker: Worker) -> bool:
        begun = "running" in worker.state or "terminated" in worker.state
        return begun or (worker.pod is not None and is_terminating(worker.pod))

    return next((each for each in workers if not has_started(each)), None)


def _trouble(pod: Manifest | None, warning: str) -> Trouble:
    not_started = Trouble("PodNotStarted", "the pod has not started")
    if pod is None:
        refused = Trouble("PodNotCreated", f"the pod cannot be created: {warning}")
        return refused if warning else not_started
    if claim := unbound_claim(pod):
        scheduling = trouble_of(pod, CONTAINER)
        if scheduling and not warning and "volume" not in scheduling.message.lower():
            return scheduling
        cause = warning or (scheduling.message if scheduling else "it is being provisioned")
        return Trouble("VolumeNotBound", f"the claim {claim} is not bound: {cause}")
    return trouble_of(pod, CONTAINER, warning) or not_started
