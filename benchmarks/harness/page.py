"""The manual's table of figures: those that a user decides by, and any other whose target is missed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.figures import Figure
from benchmarks.harness.report import Result, hardware, number, target_text

_BEGIN, _END = "<!-- figures:begin -->", "<!-- figures:end -->"
_BACKENDS = ("embedded", "kafka")
_HEADER = ["| Benchmark | Figure | Embedded | Kafka and Postgres |", "| --- | --- | --- | --- |"]


class Row(NamedTuple):
    """`figure` is a part of a figure's name. If several have it, the row shows the highest.

    With `beside`, a part of a baseline's name, it shows the ratio too.
    """

    benchmark: str
    label: str
    figure: str = ""
    beside: str | None = None

    def takes(self, figure: Figure) -> bool:
        baseline = figure.baseline.name if figure.baseline else ""
        return self.figure in figure.name and (self.beside or "") in baseline


ROWS = (
    Row("chain", "Ten steps in a row", "one workflow", beside="Restate"),
    Row("chain", "The same, beside another peer", "one workflow", beside="DBOS on Postgres"),
    Row("erasable", "`chain` with erasable runs", beside=""),
    Row("flaky", "Runs with retries, every attempt kept", beside=""),
    Row("short", "A short run, from request to answer"),
    Row("http", "HTTP requests", beside=""),
    Row("webhooks", "Webhooks accepted and run to the end", "to the end"),
    Row("failover", "From a killed engine until all partitions run again"),
    Row("idle", "An idle server"),
    Row("schedules", "Lateness of 1,000 schedules that fire at once, p99", "schedules"),
    Row("waiting", "Memory with 100,000 runs on timers", "peak memory"),
    Row("bundles", "A loop of 100,000 bundles", "bundles"),
    Row("bundles", "Memory during that loop", "peak memory"),
    Row("resume", "Resuming 5,000 parked bundles", "parked"),
    Row("keys", "`skip-seen` with a million keys", "new keys", beside=""),
    Row("keys", "A restart with those keys", "restart", beside=""),
    Row("transfer", "Memory for a file of 1 GB, down and up", "peak memory"),
    Row("csv", "Memory for a CSV file of a million rows", "peak memory"),
    Row("xml", "Memory for an XML file of 1 GB", "peak memory"),
    Row("xml", "Reading that file, and a loop over its rows", "time"),
    Row("excel", "Memory for a workbook of 200,000 rows", "peak memory"),
    Row("excel", "Reading that workbook, and a loop over its rows", "time"),
    Row("rebuild", "Rebuilding the tables from a million events"),
    Row("console", "The slowest page of the console, with 100,000 runs or bundles"),
    Row("editor", "A slow frame while dragging among 200 nodes", "frame"),
    Row("editor", "From an edit of those until it is drawn and checked", "edit"),
    Row("restart", "A restart with a million events"),
)


def _cell(figure: Figure, with_ratio: bool) -> str:
    text, missed = f"{number(figure.value)} {figure.unit}", figure.met is False
    if figure.baseline and (with_ratio or missed):
        text += f", {figure.ratio:.2f} times {figure.baseline.name}"
    return f"{text}. Target {target_text(figure)}: **missed**" if missed else text


def _cells(benchmark: str, figures: Sequence[Figure]) -> Iterator[tuple[str, str]]:
    shown = []
    for row in ROWS:
        if row.benchmark == benchmark and (taken := list(filter(row.takes, figures))):
            shown.append(max(taken, key=lambda figure: figure.value))
            yield row.label, _cell(shown[-1], with_ratio=row.beside is not None)
    for figure in figures:
        if figure.met is False and figure not in shown:
            yield figure.name, _cell(figure, with_ratio=True)


def merge_into(page: Path, results: Sequence[Result], order: Sequence[str]) -> None:
    """Replace the figures of the benchmarks and back ends that have run, and keep the others."""
    before, _, rest = page.read_text().partition(_BEGIN)
    old, marked, after = rest.partition(_END)
    if not marked:
        raise BenchmarkError(f"{page} lacks the lines {_BEGIN} and {_END}.")

    measured: dict[tuple[str, str], list[Figure]] = {}
    for result in results:
        measured.setdefault((result.benchmark, result.backend), []).append(result.figure)
    table: dict[tuple[str, str], dict[str, str]] = {(row.benchmark, row.label): {} for row in ROWS}
    for line in old.splitlines():
        if line.startswith("| `"):
            name, label, *cells = (cell.strip() for cell in line.strip("|").split("|"))
            benchmark = name.strip("`")
            table[benchmark, label] = {
                backend: cell
                for backend, cell in zip(_BACKENDS, cells, strict=True)
                if cell and (benchmark, backend) not in measured
            }
    for (benchmark, backend), figures in measured.items():
        for label, cell in _cells(benchmark, figures):
            table.setdefault((benchmark, label), {})[backend] = cell

    rows = [
        f"| `{benchmark}` | {label} | {' | '.join(cells.get(backend, '') for backend in _BACKENDS)} |"
        for (benchmark, label), cells in sorted(table.items(), key=lambda row: order.index(row[0][0]))
        if cells
    ]
    lines = [_BEGIN, f"Measured on {hardware()}.", "", *_HEADER, *rows, "", _END]
    page.write_text(before + "\n".join(lines) + after)
