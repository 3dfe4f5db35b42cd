"""Measure Mulligan against its targets. The exit status is 1 if any benchmark found its work done wrongly."""

import argparse
import asyncio
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import uvloop

from benchmarks.harness import page, report
from benchmarks.harness.bench import BUILD, Backend, Bench, say
from benchmarks.harness.figures import Figure
from benchmarks.harness.processes import ROOT
from benchmarks.harness.report import Result
from benchmarks.suite import BENCHMARKS, GROUPS

_PAGE = ROOT / "docs" / "reference" / "performance.md"


def _options() -> argparse.Namespace:
    listing = [f"  {name:<11}{each.measure.__doc__}" for name, each in BENCHMARKS.items()]
    listing += [f"  {name:<11}{', '.join(members)}" for name, members in GROUPS.items()]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["benchmarks:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="all, unless some are named")
    parser.add_argument("--backend", choices=("embedded", "kafka"), help="only this one")
    parser.add_argument(
        "--scale", type=float, default=1, help="a fraction of the full sizes, to try them out"
    )
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="report the median of N")
    parser.add_argument("--no-peers", action="store_true", help="leave out Restate and DBOS")
    parser.add_argument(
        "--profile", choices=("py-spy", "cprofile"), help="profile serve, into build/benchmarks"
    )
    parser.add_argument(
        "--write-docs", action="store_true", help="refresh the figures in docs/reference/performance.md"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys() - GROUPS.keys():
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}; --help lists them")
    if not options.scale > 0 or options.repeat < 1:
        parser.error("--scale and --repeat must be above 0")
    if options.write_docs and (options.scale != 1 or options.no_peers or options.profile):
        parser.error("--write-docs takes only figures at full size, with the peers and with no profiler")
    return options


async def _repeated(bench: Bench, name: str, backends: Sequence[Backend], repeat: int) -> list[Result]:
    rounds: dict[Backend, list[list[Figure]]] = {backend: [] for backend in backends}
    for bench.round in range(repeat):
        for backend in backends:
            began = time.monotonic()
            rounds[backend].append([figure async for figure in BENCHMARKS[name].measure(bench, backend)])
            say(f"{name}, {backend}: {time.monotonic() - began:.0f} s")
            for figure in rounds[backend][-1]:
                say("  " + " | ".join(filter(None, Result(name, backend, figure).cells()[2:])))
    return [
        Result(name, backend, report.middle(repeats))
        for backend in backends
        for repeats in zip(*rounds[backend], strict=True)
    ]


async def _run(options: argparse.Namespace) -> int:
    wanted = {member for name in options.names for member in GROUPS.get(name, [name])}
    results: list[Result] = []
    failed: list[str] = []
    async with AsyncExitStack() as exits:
        scratch = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="mulligan-benchmarks-")))
        bench = Bench(scratch, exits, options.scale, not options.no_peers, options.profile)
        for name, benchmark in BENCHMARKS.items():
            if wanted and name not in wanted:
                continue
            backends = [each for each in benchmark.backends if options.backend in (None, each)]
            try:
                results += await _repeated(bench, name, backends, options.repeat)
            except Exception:  # the others are still worth their time
                traceback.print_exc()
                failed.append(name)
            if options.write_docs:
                page.merge_into(_PAGE, results, list(BENCHMARKS))
    print(report.markdown([result.row() for result in results]))
    if options.scale != 1:
        say(f"These are at {options.scale:g} of the full sizes, for which the targets are not meant.")
    conditions = {"scale": options.scale, "repeat": options.repeat, "failed": failed}
    say(f"Saved as {report.write_files(results, conditions, BUILD)} and .md")
    if failed:
        say(f"FAILED: {', '.join(failed)}")
    return 1 if failed else 0


async def _until_terminated(options: argparse.Namespace) -> int:
    """SIGTERM stops the servers and removes the stores, as Ctrl-C does."""
    running = asyncio.create_task(_run(options))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
    return await running


def main() -> int:
    options = _options()
    BUILD.mkdir(parents=True, exist_ok=True)
    # A thousand calls in flight need more descriptors than many shells allow.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        return uvloop.run(_until_terminated(options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        return 130


if __name__ == "__main__":
    sys.exit(main())
