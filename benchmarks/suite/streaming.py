"""Data far larger than the memory that it may take."""

import csv
import hashlib
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import xlsxwriter

from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.definitions import Json, sequence
from benchmarks.harness.errors import expect
from benchmarks.harness.far_side import MEGABYTE, far_side
from benchmarks.harness.figures import Figure, under
from benchmarks.harness.server import Server, fresh_server
from mulligan.operations.runs.lists import Run

_FILE_MEGABYTES = 1000
_ROWS = 1_000_000
_SHEET_ROWS = 200_000
_RECORD_BYTES = 1000
_BATCH_ROWS = 1000
_COLUMNS = ["number", "sku", "name", "price", "stock"]


async def _run(server: Server, name: str, nodes: list[Json]) -> tuple[Run, list[Figure]]:
    installation = server.installation
    await installation.deploy(sequence("streaming", nodes))
    async with installation.client() as client, server.sampled("streaming"):
        began = time.perf_counter()
        run = await client.runs.wait((await client.runs.start("streaming"))["id"])
        seconds = time.perf_counter() - began
    expect(f"The run with the reason {run['reason']}", run["status"], "succeeded")
    peak = Figure(f"peak memory of serve, {name}", server.child.peak_megabytes(), "MB", under(300))
    return run, [peak, Figure("time", seconds, "s")]


async def transfer(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """A file of 1 GB, downloaded and uploaded again."""
    megabytes = bench.sized(_FILE_MEGABYTES)
    async with far_side(bench) as url, fresh_server(bench, backend) as server:
        path = str(server.installation.folder / "large.bin")
        configs = {
            "download": {"url": f"{url}/files/{megabytes}", "saveTo": path},
            "upload": {"method": "PUT", "url": f"{url}/files", "file": path},
        }
        nodes = [
            {"id": name, "nodeSlug": "http-request", "config": config, "timeoutSeconds": 600}
            for name, config in configs.items()
        ]
        run, figures = await _run(server, f"{megabytes:,} MB down and up", nodes)
    digest = hashlib.sha256()
    for _ in range(megabytes):
        digest.update(MEGABYTE)
    expect("The digest of the upload", run["outputs"]["upload"]["body"], digest.hexdigest())
    for figure in figures:
        yield figure


async def _load(
    bench: Bench, backend: Backend, slug: str, count: int, write: Callable[[Path, range], None]
) -> AsyncIterator[Figure]:
    numbers = bench.tally.reserve(bench.sized(count))
    async with fresh_server(bench, backend) as server:
        path = server.installation.folder / "articles"
        write(path, numbers)
        batches = {"items": "${{ input.rows }}", "batchSize": _BATCH_ROWS, "concurrency": 4}
        nodes: list[Json] = [
            {"id": "read", "nodeSlug": slug, "config": {"path": str(path)}},
            {"id": "each", "nodeSlug": "for-each", "config": batches},
            {"id": "load", "nodeSlug": "bench:rows", "config": {"rows": "${{ item }}"}},
        ]
        _, figures = await _run(server, f"{len(numbers):,} rows", nodes)
    bench.tally.check(numbers, [1])
    for figure in figures:
        yield figure


def _article(n: int) -> list[object]:
    return [n, f"A-{n:08}", f"Article {n}, boxed", n % 9973 / 100, n % 50]


def rows(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """A CSV file of a million rows, through `for-each` in batches."""

    def write(path: Path, numbers: range) -> None:
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS)
            writer.writerows(map(_article, numbers))

    return _load(bench, backend, "read-csv", _ROWS, write)


def records(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """An XML file of 1 GB, through `for-each` in batches."""

    def write(path: Path, numbers: range) -> None:
        with path.open("w") as file:
            file.write('<articles xmlns="urn:shop">\n')
            for n in numbers:
                fields = "".join(
                    f"<{name}>{cell}</{name}>" for name, cell in zip(_COLUMNS, _article(n), strict=True)
                )
                images = "".join(f'<m:image size="{size}">{n}-{size}.jpg</m:image>' for size in range(4))
                start, end = f'<article xmlns:m="urn:media">{fields}{images}<text>', "</text></article>\n"
                file.write(start + (f"About {n}. " * 100)[: _RECORD_BYTES - len(start) - len(end)] + end)
            file.write("</articles>")

    return _load(bench, backend, "read-xml", _FILE_MEGABYTES * 1_000_000 // _RECORD_BYTES, write)


def sheet(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """A workbook of 200,000 rows, through `for-each` in batches."""

    def write(path: Path, numbers: range) -> None:
        with xlsxwriter.Workbook(path) as book:
            articles = book.add_worksheet()
            for row, cells in enumerate([_COLUMNS, *map(_article, numbers)]):
                articles.write_row(row, 0, cells)

    return _load(bench, backend, "read-excel", _SHEET_ROWS, write)
