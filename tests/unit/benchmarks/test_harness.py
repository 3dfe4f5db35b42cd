import pytest

from benchmarks.harness import report
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.figures import Baseline, Figure, at_least_times, under, under_times
from benchmarks.harness.report import Result
from benchmarks.harness.tally import Tally


@pytest.mark.parametrize("positions", [[0], [0, 1, 1], [0, 1, 2]], ids=["skipped", "repeated", "extra"])
def test_a_step_executed_too_often_or_too_seldom_fails_the_benchmark(tmp_path, positions):
    tally = Tally(tmp_path / "tally")
    right, wrong = tally.reserve(2)
    for number, executed in ((right, [0, 1]), (wrong, positions)):
        for position in executed:
            tally.add(number, position)

    tally.check([right], [1, 1])
    with pytest.raises(BenchmarkError, match=f"number {wrong}"):
        tally.check([right, wrong], [1, 1])


@pytest.mark.parametrize(
    ("target", "baseline", "met"),
    [
        (at_least_times(2), Baseline("peer", 5), True),
        (at_least_times(2), Baseline("peer", 6), False),
        (under_times(1), Baseline("peer", 10), False),
        (under(11), Baseline("peer", 0.1), True),
        (under(9), None, False),
        (at_least_times(2), None, None),
    ],
)
def test_a_figure_is_judged_by_its_ratio_or_its_value_as_the_target_says(target, baseline, met):
    assert Figure("rate", 10, "runs/s", target, baseline).met is met


def test_figures_replace_only_those_of_the_same_benchmark_and_back_end(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- figures:begin -->\n<!-- figures:end -->\nafter\n")
    old, kept, other, new = (
        Result(benchmark, backend, Figure(name, 1, "s"))
        for benchmark, backend, name in [
            ("short", "embedded", "old"),
            ("short", "kafka", "kept"),
            ("chain", "embedded", "other"),
            ("short", "embedded", "new"),
        ]
    )

    report.merge_into(page, [old, kept], ["chain", "short"])
    report.merge_into(page, [new, other], ["chain", "short"])

    lines = page.read_text().splitlines()
    assert [line for line in lines if line.startswith("| `")] == [other.row(), new.row(), kept.row()]
    assert (lines[0], lines[-1]) == ("before", "after")
