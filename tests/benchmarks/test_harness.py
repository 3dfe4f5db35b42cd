import pytest

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.figures import Baseline, Figure, at_least_times, under, under_times
from benchmarks.harness.page import merge_into
from benchmarks.harness.report import Result
from benchmarks.harness.tally import Tally
from benchmarks.suite import BENCHMARKS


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


@pytest.fixture
def publish(tmp_path):
    """Merges `(benchmark, backend, figure)`s into one page, and gives its rows."""
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- figures:begin -->\n<!-- figures:end -->\nafter\n")

    def merge(*results):
        merge_into(page, [Result(*each) for each in results], list(BENCHMARKS))
        lines = page.read_text().splitlines()
        assert (lines[0], lines[-1]) == ("before", "after")
        return [line for line in lines if line.startswith("| `")]

    return merge


def test_figures_replace_only_those_of_the_same_benchmark_and_back_end(publish):
    publish(("idle", "embedded", Figure("old", 1, "%")), ("idle", "kafka", Figure("kept", 2, "%")))

    rows = publish(("idle", "embedded", Figure("new", 3, "%")), ("short", "kafka", Figure("p50", 4, "ms")))

    assert rows == [
        "| `short` | A short run, from request to answer |  | 4 ms |",
        "| `idle` | An idle server | 3 % | 2 % |",
    ]


def test_a_figure_that_the_page_does_not_list_is_on_it_while_its_target_is_missed(publish):
    assert publish(("help", "embedded", Figure("help", 2, "s", under(1)))) == [
        "| `help` | help | 2 s. Target under 1 s: **missed** |  |"
    ]
    assert publish(("help", "embedded", Figure("help", 0.5, "s", under(1)))) == []
