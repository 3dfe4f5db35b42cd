"""The commands that check the log, report on a run, and make the projections again."""

import json
import os
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..client import Client
from ..client.audit_shapes import Finding, Verification
from ..client.narration import counted
from ..core.errors import RefusedError
from .exits import Exit
from .invocation import perform
from .options import AsJson, RunId
from .terminal import Part, messages, out, percentages, print_json, suggest

_CHECKPOINTS_LIMIT_BYTES = 10 * 1024 * 1024

group = Typer(help="Check the log against itself and all that is made from it, or report on a run.")


@group.command()
def verify(
    against: Annotated[
        str | None, Option(metavar="TEXT|FILE", help="A checkpoint, or a file that holds some.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check every chain, stored value and projection. Exits with 1 if anything is not as it was written."""
    checkpoints = None if against is None else _checkpoints(against)

    async def work(client: Client) -> Exit:
        with percentages("Verifying") as advanced:
            found = await client.audit.verify(checkpoints, progress=advanced)
        if as_json:
            print_json(found)
        else:
            _print_verification(found)
        return Exit.SUCCEEDED if found["ok"] else Exit.FAILED

    perform(work)


def _checkpoints(given: str) -> str:
    if "mulligan1:" in given:
        return given
    try:
        with open(os.path.expanduser(given.removeprefix("@")), "rb") as file:
            content = file.read(_CHECKPOINTS_LIMIT_BYTES + 1)
    except OSError as error:
        raise RefusedError(
            f"--against {given[:80]} is no checkpoint, and cannot be read as a file: {error.strerror}."
        ) from None
    if len(content) > _CHECKPOINTS_LIMIT_BYTES:
        raise RefusedError(f"--against {given} is larger than the limit of 10 MB.")
    return content.decode(json.detect_encoding(content), errors="replace")


def _print_verification(found: Verification) -> None:
    if not found["ok"]:
        out.lines(line for finding in found["findings"] for line in _finding_lines(finding))
        if found["moreFindings"]:
            out.line("These are the first; there are more.")
        if all(finding["kind"] == "projection" for finding in found["findings"]):
            suggest("The log's chains are sound. Make the projections again", "rebuild")
        return
    what = f"{counted(found['events'], 'event')} in {counted(found['streams'], 'stream')}"
    against = f", and {counted(found['checkpoints'], 'checkpoint')}" if found["checkpoints"] else ""
    out.line(
        ("Verified", "bold green"),
        f" {what}, {counted(found['payloads'], 'stored value')}, the projections{against}.",
    )
    if found["movedOn"]:
        messages.line(f"Runs that went on meanwhile, whose rows were not compared: {found['movedOn']:,}.")


def _finding_lines(finding: Finding) -> list[list[Part]]:
    lines: list[list[Part]] = [[(f"{finding['kind']}: ", "bold red"), finding["message"]]]
    if finding["partition"] is not None:
        lines.append([(f"  at partition {finding['partition']}, offset {finding['offset']}", "dim")])
    return lines


@group.command()
def checkpoint(as_json: AsJson = False) -> None:
    """Print a digest of the log. Keep it where those who can write to the log cannot."""

    async def work(client: Client) -> None:
        with percentages("Reading the log") as advanced:
            taken = await client.audit.checkpoint(progress=advanced)
        if as_json:
            print_json(taken)
        else:
            out.line(taken["checkpoint"])
            suggest(f"It covers {counted(taken['events'], 'event')}. Later", "audit verify --against FILE")

    perform(work)


@group.command()
def report(
    run: RunId,
    path: Annotated[
        str | None, Option("--out", metavar="FILE", help="By default RUN.html here; - is standard output.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML file with a run's attempts, errors and waits, and who changed what."""

    async def work(client: Client) -> None:
        name = (await client.runs.show(run))["id"]
        page = await client.audit.report(name)
        if path == "-" and as_json:
            print_json({"run": name, "html": page})
        elif path == "-":
            out.write(page)
        elif as_json:
            print_json({"run": name, "out": _write(page, path, name)})
        else:
            out.line(_write(page, path, name))

    perform(work)


def _write(page: str, path: str | None, run: str) -> str:
    target = Path(path or ".").expanduser()
    try:
        if target.is_dir() or (path or "").endswith("/"):
            target /= f"{run}.html"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(page, "utf-8")
    except OSError as error:
        raise RefusedError(f"Cannot write {target}: {error.strerror}.") from None
    return str(target)


def rebuild(as_json: AsJson = False) -> None:
    """Make all projections again from the log alone. `serve` may go on running meanwhile."""

    async def work(client: Client) -> None:
        with percentages("Rebuilding") as advanced:
            rebuilt = await client.audit.rebuild(progress=advanced)
        if as_json:
            print_json(rebuilt)
        else:
            out.line(f"Rebuilt the projections from {counted(rebuilt['events'], 'event')}.")

    perform(work)
