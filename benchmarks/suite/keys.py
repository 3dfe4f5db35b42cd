"""What the keys that `skip-seen` has claimed cost later steps, and a restart."""

import time
from collections.abc import AsyncIterator

from benchmarks.harness.bench import Backend, Bench, say
from benchmarks.harness.definitions import Json
from benchmarks.harness.errors import expect
from benchmarks.harness.figures import Baseline, Figure, at_least_times, under_times
from benchmarks.harness.installation import Installation, installed
from benchmarks.harness.server import serving

_KEYS = 1_000_000
_KEYS_A_RUN = 10_000
_AT_ONCE = 200

_DEFINITION: Json = {
    "name": "keys",
    "nodes": [
        {
            "id": "each",
            "nodeSlug": "for-each",
            "config": {"items": "${{ input }}", "concurrency": _AT_ONCE, "collect": "new"},
        },
        {"id": "once", "nodeSlug": "skip-seen", "config": {"key": "${{ item }}"}},
        {"id": "new", "nodeSlug": "set", "config": {"value": 1}},
        {"id": "count", "nodeSlug": "set", "config": {"value": "${{ input.results | length }}"}},
    ],
    "edges": [
        {"from": "each", "port": "item", "to": "once"},
        {"from": "once", "port": "new", "to": "new"},
        {"from": "each", "port": "done", "to": "count"},
    ],
}


async def _claim(installation: Installation, keys: range, new: int) -> float:
    """The keys a second."""
    async with installation.client() as client:
        await client.store()
        began = time.perf_counter()
        run = (await client.runs.start("keys", list(keys)))["id"]
        await installation.projected([run])
        seconds = time.perf_counter() - began
        expect("The new keys", (await client.runs.show(run))["outputs"], {"count": new})
    return len(keys) / seconds


async def _restart(installation: Installation, known: range) -> float:
    async with serving(installation) as server:
        await _claim(installation, known, new=0)
        return time.perf_counter() - server.spawned_at


async def claims(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    size = bench.sized(_KEYS_A_RUN)
    first, *others = (range(start, start + size) for start in range(0, _KEYS // _KEYS_A_RUN * size, size))
    async with installed(bench, backend) as installation:
        async with serving(installation):
            await installation.deploy(_DEFINITION)
            await _claim(installation, first, size)
        early_restart = await _restart(installation, first[:1])
        say(f"Claiming {others[-1].stop:,} keys")
        async with serving(installation):
            rates = [await _claim(installation, keys, size) for keys in others]
        late_restart = await _restart(installation, first[:1])
    early, late = (sorted(some)[len(some) // 2] for some in (rates[:5], rates[-5:]))
    many = f"{others[-1].stop:,} keys"
    yield Figure(f"new keys, with {many}", late, "keys/s", at_least_times(0.8), Baseline("the first", early))
    few = Baseline(f"with {size:,}", early_restart)
    yield Figure(f"a restart and one key, with {many}", late_restart, "s", under_times(1.5), few)
