"""Plays a sequence on both sides, and finds where the replies differ."""

import reprlib
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.differential.differences import ABSENT, DIFFERENCES
from tests.differential.run import Run, Step, error_codes
from tests.differential.sequences import SEQUENCES

_brief = reprlib.Repr()
_brief.maxlevel, _brief.maxdict, _brief.maxstring, _brief.maxother = 8, 16, 80, 80


class Mismatch(NamedTuple):
    number: int
    step: Step
    path: str
    kafka: object
    ours: object

    def __str__(self):
        api, version, twist, request, _ = self.step
        return (
            f"step {self.number}, {api} v{version} ({twist or 'plain'}): {self.path}\n"
            f"    Kafka:         {_brief.repr(self.kafka)}\n"
            f"    StreamCluster: {_brief.repr(self.ours)}\n"
            f"    request:       {_brief.repr(request)}"
        )


def unequal_parts(kafka, ours, path=""):
    if kafka == ours:
        return
    if isinstance(kafka, dict) and isinstance(ours, dict):
        for key in kafka | ours:
            inner = path + key if key.startswith("[") else f"{path}.{key}".lstrip(".")
            yield from unequal_parts(kafka.get(key, ABSENT), ours.get(key, ABSENT), inner)
    elif isinstance(kafka, list) and isinstance(ours, list) and len(kafka) == len(ours):
        for index, pair in enumerate(zip(kafka, ours, strict=True)):
            yield from unequal_parts(*pair, f"{path}[{index}]")
    else:
        yield path, kafka, ours


class Comparison:
    """Also keeps count, over all its runs, of what was reached and which differences occurred."""

    def __init__(self, kafka, ours, salt=""):
        """With a new `salt` in every name, a seed can be played again on the same clusters."""
        self.kafka, self.ours = kafka, ours
        self._salt = salt
        self._verdicts = {}
        self.reached = set()
        self.succeeded = set()
        self.occurred = set()

    def check(self, name, seed):
        """The mismatches that no listed difference explains. A seed is played only once."""
        if (name, seed) not in self._verdicts:
            self._verdicts[name, seed] = self._compare(name, seed)
        return self._verdicts[name, seed]

    def _compare(self, name, seed):
        prefix = f"{self._salt}{name}-{seed}-"
        with ThreadPoolExecutor(2) as pool:
            runs = [
                pool.submit(self._play, side, name, seed, prefix)
                for side in (self.kafka, self.ours)
            ]
        (theirs, their_failure), (ours, our_failure) = (run.result() for run in runs)
        unexplained = []
        for number, (step, our_step) in enumerate(zip(theirs, ours, strict=False)):
            if step[:3] != our_step[:3]:
                # An earlier reply sent the two different ways, and the rest means nothing.
                return [*unexplained, Mismatch(number, step, "the step", step[:3], our_step[:3])]
            self.reached.add((step.api, step.version))
            if isinstance(our_step.reply, dict) and not any(error_codes(our_step.reply)):
                self.succeeded.add((step.api, step.version))
            for part in unequal_parts(step.reply, our_step.reply):
                mismatch = Mismatch(number, step, *part)
                listed = {each for each in DIFFERENCES if each.explains(mismatch)}
                self.occurred |= listed
                if not listed:
                    unexplained.append(mismatch)
        if not unexplained:
            if failure := their_failure or our_failure:
                raise failure
            assert len(theirs) == len(ours), "the sequence ended sooner on one side"
        return unexplained

    def _play(self, side, name, seed, prefix):
        """A sequence may trip over a reply. The mismatch before that says more than the error."""
        run = Run(side, self.ours.offers, f"{name} {seed}", prefix)
        try:
            with run:
                SEQUENCES[name](run).play()
        except Exception as error:
            error.add_note(f"on {side.name}, after step {len(run.steps) - 1} of {name} {seed}")
            return run.steps, error
        return run.steps, None
