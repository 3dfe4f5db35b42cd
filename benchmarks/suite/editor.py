"""The editor in a real browser, with a large workflow."""

import shutil
import statistics
import time
from collections.abc import AsyncIterator
from typing import Any

from playwright.async_api import Page, async_playwright

from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.errors import expect
from benchmarks.harness.figures import Baseline, Figure, percentile, under, under_times
from benchmarks.harness.server import fresh_server

_MOVES = 120
_FRAMES = """() => {
  const gaps = (window.gaps = []);
  let last = performance.now();
  const frame = (now) => {
    gaps.push(now - last);
    last = now;
    if (window.gaps === gaps) requestAnimationFrame(frame);
  };
  requestAnimationFrame(frame);
}"""


def _workflow(nodes: int) -> dict[str, Any]:
    """Ten chains side by side, so that the whole of it fills the canvas."""
    steps = [f"step{number}" for number in range(nodes)]
    request = {"nodeSlug": "http-request", "config": {"url": "https://shop.example/${{ input.id }}"}}
    return {
        "name": f"of-{nodes}",
        "nodes": [{"id": step, **request} for step in steps],
        "edges": [{"from": step, "to": later} for step, later in zip(steps, steps[10:], strict=False)],
    }


async def _slow_frame_milliseconds(page: Page, grip: str, changes: str) -> float:
    """The 95th percentile of the frames while `grip` is dragged, which must change the element `changes`."""
    await page.locator(grip).hover(position={"x": 1, "y": 1}, force=True)
    box = await page.locator(grip).bounding_box()
    assert box
    await page.mouse.down()
    await page.mouse.move(box["x"] + 60, box["y"] + 60)
    before = await page.locator(changes).evaluate("it => it.cloneNode().outerHTML")
    await page.evaluate(_FRAMES)
    await page.mouse.move(box["x"] + 200, box["y"] + 100, steps=_MOVES)
    gaps = await page.evaluate("window.gaps")
    after = await page.locator(changes).evaluate("it => it.cloneNode().outerHTML")
    await page.mouse.up()
    expect(f"Whether dragging {grip} has moved anything", after != before, True)
    return percentile(gaps, 95)


async def _measured(page: Page, nodes: int) -> dict[str, float]:
    await page.goto(f"/workflows/of-{nodes}/edit?node=step0")
    checked = page.locator("#editor-problems[aria-busy=false]")
    await checked.wait_for()
    waits = []
    for _ in range(5):
        began = time.monotonic()
        await page.get_by_role("button", name="Duplicate").dispatch_event("click")
        await page.locator(".selected > .box").wait_for()
        await checked.wait_for()
        waits.append(1000 * (time.monotonic() - began))
    found = {"an edit, until it is drawn": statistics.median(waits)}
    for name, grip, changes in (
        ("a node", "#node-step0 b", "[data-id=step0]"),
        ("the canvas", ".react-flow__pane", ".react-flow__viewport"),
        ("an edge", "#node-step1 [data-handleid=out]", ".react-flow__connection-path"),
    ):
        await page.get_by_role("button", name="Whole graph").click()
        await page.wait_for_timeout(500)
        found[f"a slow frame, dragging {name}"] = await _slow_frame_milliseconds(page, grip, changes)
    return found


async def dragging(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """Dragging and editing on a canvas with 200 nodes in view, beside one with 20."""
    sizes = 20, bench.sized(200, 30)
    async with (
        fresh_server(bench, backend, *map(_workflow, sizes)) as server,
        async_playwright() as playwright,
    ):
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=["--disable-background-networking", "--disable-component-update"],
        )
        page = await browser.new_page(base_url=server.url, viewport={"width": 1280, "height": 800})
        await page.goto(f"/login?token={server.installation.environment['MULLIGAN_TOKEN']}")
        small, large = [await _measured(page, nodes) for nodes in sizes]
        await browser.close()
    for name, value in large.items():
        target = under_times(2.1) if "frame" in name else under(1000)
        yield Figure(name, value, "ms", target, Baseline("20 nodes", small[name]))
