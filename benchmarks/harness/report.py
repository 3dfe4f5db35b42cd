"""Figures as Markdown and JSON, with the machine that gave them."""

import json
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness.figures import Figure

_HEADER = [
    "| Benchmark | Back end | Figure | Measured | Baseline | Ratio | Target | Result |",
    "| --- | --- | --- | ---: | --- | ---: | --- | --- |",
]


@dataclass(frozen=True, slots=True)
class Result:
    benchmark: str
    backend: str
    figure: Figure

    def cells(self) -> list[str]:
        figure, baseline = self.figure, self.figure.baseline
        return [
            f"`{self.benchmark}`",
            self.backend,
            figure.name,
            f"{number(figure.value)} {figure.unit}",
            f"{number(baseline.value)} ({baseline.name})" if baseline else "",
            "" if figure.ratio is None else f"{figure.ratio:.2f}",
            target_text(figure),
            {True: "met", False: "**missed**", None: ""}[figure.met],
        ]

    def row(self) -> str:
        return f"| {' | '.join(self.cells())} |"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def target_text(figure: Figure) -> str:
    if not (target := figure.target):
        return ""
    return f"{target.side} {number(target.bound)} {'times' if target.of_ratio else figure.unit}"


def middle(repeats: Sequence[Figure]) -> Figure:
    """The median of the values, beside the median of the baselines."""
    baselines = sorted((each.baseline for each in repeats if each.baseline), key=lambda each: each.value)
    baseline = None
    if baselines:
        baseline = baselines[len(baselines) // 2]._replace(value=median(each.value for each in baselines))
    return replace(repeats[0], value=median(each.value for each in repeats), baseline=baseline)


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'unknown model'} "
        f"({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def markdown(rows: Sequence[str]) -> str:
    return "\n".join([f"Measured on {hardware()}.", "", *_HEADER, *rows, ""])


def write_files(results: Sequence[Result], conditions: dict[str, object], folder: Path) -> Path:
    now = datetime.now(UTC)
    path = folder / f"{now:%Y%m%d-%H%M%S}.json"
    figures = [
        {
            "benchmark": result.benchmark,
            "backend": result.backend,
            **asdict(result.figure),
            "target": result.figure.target and result.figure.target._asdict(),
            "baseline": result.figure.baseline and result.figure.baseline._asdict(),
            "ratio": result.figure.ratio,
            "met": result.figure.met,
        }
        for result in results
    ]
    report = {
        "at": now.isoformat(timespec="seconds"),
        "hardware": hardware(),
        **conditions,
        "figures": figures,
    }
    path.write_text(json.dumps(report, indent=2) + "\n")
    path.with_suffix(".md").write_text(markdown([result.row() for result in results]))
    return path
