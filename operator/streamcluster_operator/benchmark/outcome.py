"""How a run ended, from what its pods left behind. The leader's verdict wins over all else."""

import json
from typing import NamedTuple

from pydantic import ValidationError

from streamcluster_bench import result_map
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.result import Summary, Verdict
from streamcluster_operator.benchmark.names import CONTAINER
from streamcluster_operator.benchmark.standing import Standing, failed, has_ended
from streamcluster_operator.kinds import condition_of, holds
from streamcluster_operator.pods import container_status, how_it_ended
from streamcluster_operator.resources.benchmark import Phase
from streamcluster_operator.resources.model import Manifest

_INDEX_ANNOTATION = "batch.kubernetes.io/job-completion-index"


class Worker(NamedTuple):
    number: int
    # How messages call it.
    title: str
    pod: Manifest | None

    @property
    def state(self) -> Manifest:
        state: Manifest = container_status(self.pod or {}, CONTAINER).get("state", {})
        return state

    @property
    def ended(self) -> Manifest:
        """Empty until its container has ended."""
        terminated: Manifest = self.state.get("terminated", {})
        return terminated

    @property
    def has_failed(self) -> bool:
        return bool(self.ended.get("exitCode"))

    @property
    def report(self) -> Manifest:
        """The termination message holds the log's tail if the run wrote nothing there."""
        return _parse(self.ended.get("message", ""))


def workers_of(job: Manifest, pods: list[Manifest]) -> list[Worker]:
    """The first is the leader."""
    count = job["spec"].get("completions") or 1
    by_number = {
        pod["metadata"].get("annotations", {}).get(_INDEX_ANNOTATION, "0"): pod for pod in pods
    }
    return [
        Worker(n, f"worker {n}" if count > 1 else "the pod", by_number.get(str(n)))
        for n in range(count)
    ]


def failed_workers(job: Manifest) -> set[int]:
    """Kubernetes writes them like 1,3-5."""
    spans = [each.split("-") for each in job.get("status", {}).get("failedIndexes", "").split(",")]
    return {n for span in spans if span[0] for n in range(int(span[0]), int(span[-1]) + 1)}


def outcome(job: Manifest, workers: list[Worker]) -> Standing:
    leader = workers[0]
    if "verdict" in leader.report:
        return _verdict(leader.report)
    failure = condition_of(job, "Failed")
    for worker in workers:
        if worker.pod and holds(worker.pod, "DisruptionTarget"):
            cause = condition_of(worker.pod, "DisruptionTarget").get("message")
            return failed("Evicted", f"{worker.title} was evicted: {cause}")
    if failure.get("reason") == "PodFailurePolicy":
        return failed("Evicted", f"a pod was evicted: {failure.get('message')}")
    if failure.get("reason") == "DeadlineExceeded":
        seconds = job["spec"]["activeDeadlineSeconds"]
        return failed("DeadlineExceeded", f"the run did not end within {seconds} s")
    # When one worker dies the others report that they lost it, which is not the cause.
    for worker in workers:
        if death := _death(worker, job):
            return death
    return _first_error(workers)


def with_stored_result(ending: Standing, config_map: Manifest | None) -> Standing:
    """The ConfigMap has the verdict too, should the leader's pod be gone."""
    try:
        document = result_map.unpack(config_map) if config_map else None
    except BenchmarkError:
        document = None
    if ending.result:
        missing = "" if document else " (the full result was not stored; see the Job's log)"
        return ending._replace(message=ending.message + missing)
    stored = _parse(document or "")
    return _verdict(stored) if "verdict" in stored else ending


def _death(worker: Worker, job: Manifest) -> Standing | None:
    """An end that the worker could not report itself."""
    if worker.ended.get("reason") == "OOMKilled":
        return failed("OutOfMemory", f"{worker.title} ran out of memory; raise spec.resources")
    if worker.ended:
        if "error" in worker.report or (worker.number > 0 and not worker.has_failed):
            return None
        ending = how_it_ended(worker.ended)
        return failed("NoResult", f"{worker.title} left no result and {ending}")
    if not has_ended(job) and worker.number not in failed_workers(job):
        return None
    cause = (worker.pod or {}).get("status", {}).get("message", "it was deleted")
    return failed("PodLost", f"{worker.title} left no result: {cause}")


def _first_error(workers: list[Worker]) -> Standing:
    """The leader's, and that of a worker that failed before it."""
    leader, *others = workers
    errors = [str(leader.report["error"])] if leader.ended else []
    failures = [each for each in others if "error" in each.report]
    if first := min(failures, key=_finished_at, default=None):
        error = str(first.report["error"])
        is_news = not leader.ended or (
            _finished_at(first) < _finished_at(leader)
            and error not in errors[0]
            and errors[0] not in error
        )
        if is_news:
            errors.append(f"{first.title}: {error}")
    return failed("BenchmarkError", "; ".join(errors) or "the workers ended without a result")


def _finished_at(worker: Worker) -> str:
    return worker.ended.get("finishedAt") or ""


def _parse(text: str | bytes) -> Manifest:
    try:
        report = json.loads(text)
    except ValueError:
        return {}
    return report if isinstance(report, dict) else {}


def _verdict(report: Manifest) -> Standing:
    try:
        # A newer image may report more than this operator's CRD has room for.
        summary = Summary.model_validate(report, extra="ignore")
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        return failed("UnreadableResult", f"the result's {field}: {first['msg']}")
    phase: Phase = "Complete" if summary.verdict is Verdict.SUSTAINED else "Failed"
    return Standing(phase, summary.verdict.title().replace(" ", ""), summary.reason, summary)
