"""The final table, on standard output."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamcluster_bench.result import Latency, Result, Spread, Throughput, Verdict

_PERCENTILES = {"p50": "p50", "p90": "p90", "p99": "p99", "p99.9": "p999", "max": "max"}


def print_result(result: Result) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.print(f"\n{_workload(result)}", style="bold", soft_wrap=True)
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ["records/s", "MB/s", *(f"{name} ms" for name in _PERCENTILES)]:
        table.add_column(heading, justify="right", overflow="fold")
    table.add_row("Produce", *_cells(result.produce, result.produce.latency_ms))
    table.add_row("End to end", *_cells(result.consume, result.end_to_end.latency_ms))
    console.print(table)
    for label, text in _facts(result):
        console.print(f" {label:<10} {text}", soft_wrap=True)
    colour = "green" if result.verdict is Verdict.SUSTAINED else "red"
    verdict = Text.assemble("\nVerdict: ", (result.verdict, f"bold {colour}"), f". {result.reason}")
    console.print(verdict, soft_wrap=True)


def _workload(result: Result) -> str:
    return (
        "{preset}: {rate:,} records/s of {recordSize:,} B for {seconds:g} s; {count} partitions, "
        "RF {replicationFactor}, acks={acks}, {driver}"
    ).format(
        **result.settings,
        seconds=result.measured_seconds,
        count=result.settings["topics"] * result.settings["partitions"],
    )


def _cells(throughput: Throughput, latency: Latency | None) -> list[str]:
    times = [_ms(getattr(latency, name)) if latency else "-" for name in _PERCENTILES.values()]
    rates = [f"{throughput.records_per_second:,.0f}", f"{throughput.megabytes_per_second:,.1f}"]
    return rates + times


def _ms(value: float) -> str:
    return f"{value:,.2f}" if value < 100 else f"{value:,.0f}"


def _range(spread: Spread) -> str:
    return f"{spread.median:,g} ({spread.min:,g} to {spread.max:,g})"


def _facts(result: Result) -> list[tuple[str, str]]:
    counts = result.records.model_dump(exclude={"sent"})
    facts = [("Records", ", ".join(f"{count:,} {name}" for name, count in counts.items()))]
    if len(result.rounds) > 1:
        across = result.across_rounds
        text = f"median {_range(across.produce_records_per_second)} records/s"
        if across.end_to_end_p99_ms:
            text += f", end-to-end p99 {_range(across.end_to_end_p99_ms)} ms"
        facts.append(("Rounds", text))
    if brokers := result.brokers:
        text = f"{brokers.cpu_cores:.2f} cores in all"
        if brokers.records_per_cpu_second is not None:
            text += f", {brokers.records_per_cpu_second:,.0f} records per CPU-second"
        text += f", peak {brokers.peak_memory_bytes / 2**20:,.0f} MiB in the largest"
        facts.append(
            ("Brokers", text + (f", {brokers.restarts} restarted" * bool(brokers.restarts)))
        )
    else:
        facts.append(("Brokers", "CPU and memory cannot be seen"))
    text = f"{result.generator.cpu_cores:.2f} cores"
    if network := result.network:
        text += f"; {network.interface} carried {network.sent_gbps:.2f} Gbps out"
        text += f" and {network.received_gbps:.2f} in"
    facts.append(("Generator", text))
    if result.errors:
        facts.append(("Errors", ", ".join(f"{n:,} {name}" for name, n in result.errors.items())))
    return facts + [("Note", note) for note in result.notes]
