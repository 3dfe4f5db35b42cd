"""The commands that check the log, report on a run, and make the projections again."""

import json
import os
from pathlib import Path
from typing import Annotated

from typer import Option

from ...core.errors import RefusedError
from ...operations.audit import Checkpoint, Rebuilt, Verification
from ...operations.nouns import Operations
from ...operations.wording.narration import counted
from ..exits import Exit
from ..options import RunId
from ..signatures import subcommands
from ..tables import print_one
from ..terminal import messages, out, percentages, suggest

_CHECKPOINTS_LIMIT_BYTES = 10 * 1024 * 1024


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


async def verify(
    client: Operations,
    against: Annotated[
        str | None,
        Option(parser=_checkpoints, metavar="TEXT|FILE", help="A checkpoint, or a file that holds some."),
    ] = None,
) -> Exit:
    """Check every chain, stored value and projection. Exits with 1 if anything is not as it was written."""
    with percentages("Verifying") as advanced:
        found = await client.audit.verify(against, progress=advanced)
    print_one(found, _print_verification)
    return Exit.SUCCEEDED if found["ok"] else Exit.FAILED


async def checkpoint(client: Operations) -> None:
    """Print a digest of the log. Keep it where those who can write to the log cannot."""
    with percentages("Reading the log") as advanced:
        taken = await client.audit.checkpoint(progress=advanced)
    print_one(taken, _print_checkpoint)


async def report(
    client: Operations,
    run: RunId,
    path: Annotated[
        str | None, Option("--out", metavar="FILE", help="By default RUN.html here; - is standard output.")
    ] = None,
) -> None:
    """Write one HTML file with a run's attempts, errors and waits, and who changed what."""
    name = (await client.runs.show(run))["id"]
    page = await client.audit.report(name)
    if path == "-":
        print_one({"run": name, "html": page}, lambda _: out.write(page))
    else:
        print_one({"run": name, "out": _write(page, path, name)}, lambda done: out.line(done["out"]))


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


async def rebuild(client: Operations) -> None:
    """Make all projections again from the log alone. `serve` may go on running meanwhile."""
    with percentages("Rebuilding") as advanced:
        rebuilt = await client.audit.rebuild(progress=advanced)
    print_one(rebuilt, _print_rebuild)


group = subcommands(
    "Check the log against itself and all that is made from it, or report on a run.",
    verify=verify,
    checkpoint=checkpoint,
    report=report,
)


def _print_verification(found: Verification) -> None:
    if not found["ok"]:
        for finding in found["findings"]:
            out.line((f"{finding['kind']}: ", "bold red"), finding["message"])
            if finding["partition"] is not None:
                out.line((f"  at partition {finding['partition']}, offset {finding['offset']}", "dim"))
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


def _print_checkpoint(taken: Checkpoint) -> None:
    out.line(taken["checkpoint"])
    suggest(f"It covers {counted(taken['events'], 'event')}. Later", "audit verify --against FILE")


def _print_rebuild(rebuilt: Rebuilt) -> None:
    out.line(f"Rebuilt the projections from {counted(rebuilt['events'], 'event')}.")
