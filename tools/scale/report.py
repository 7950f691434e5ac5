"""Prints each figure as it is measured, and remembers the targets that were missed."""


class ScaleError(Exception):
    """The run cannot go on. The message is one line."""


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []

    def note(self, what: str, figure: str) -> None:
        print(f"{what:<52}{figure}", flush=True)

    def judge(self, what: str, figure: str, target: str, is_met: bool) -> None:
        self.note(what, f"{figure:<24}{'ok' if is_met else 'MISSED'} (target: {target})")
        if not is_met:
            self.missed.append(what)
