"""Checking the log, taking a digest of it, reporting on a run, and making the projections again."""

from ..core.clock import rfc3339
from ..core.ids import is_run
from ..log.clock import wall_clock
from .audit_shapes import Checkpoint, Rebuilt, Verification
from .operations import Operations, Progress, run_row


class Audits(Operations):
    async def verify(self, against: str | None = None, *, progress: Progress | None = None) -> Verification:
        """Check every chain, stored value and projection. `against` is any text that holds checkpoints."""
        from ..consumers.audit.digests import digest_text, digests_in
        from ..consumers.audit.verification import verify

        digests = [] if against is None else digests_in(against)
        # Against a checkpoint, a log that is gone is a finding.
        store = await self._session.open() if digests else await self._existing_store()
        gapless = self._session.settings.embedded
        found = await verify(
            store.log, store.payloads, store.projections, digests, gapless=gapless, progress=progress
        )
        return {
            "ok": not found.findings,
            "events": found.events,
            "streams": found.streams,
            "payloads": found.payloads,
            "checkpoints": len(digests),
            "movedOn": found.moved_on,
            "findings": [
                {
                    "kind": each.kind,
                    "message": each.message,
                    "run": each.stream if each.stream and is_run(each.stream) else None,
                    "stream": each.stream,
                    "seq": each.seq,
                    "partition": each.partition,
                    "offset": each.offset,
                }
                for each in found.findings.listed()
            ],
            "moreFindings": found.findings.more,
            "checkpoint": None if found.findings else digest_text(found.digest),
        }

    async def checkpoint(self, *, progress: Progress | None = None) -> Checkpoint:
        """A digest of all events so far, to keep elsewhere and give to `verify` later."""
        from ..consumers.audit.digests import digest_text, take_digest

        at = wall_clock()
        digest, events = await take_digest((await self._existing_store()).log, progress)
        return {"checkpoint": digest_text(digest), "events": events, "at": rfc3339(at)}

    async def report(self, run: str) -> str:
        """The run's audit report: one HTML page that needs nothing else."""
        from .report import report

        store = await self._session.store()
        return await report(store, await run_row(store, run))

    async def rebuild(self, *, progress: Progress | None = None) -> Rebuilt:
        """Make all projections again from the log. The old ones stay in use until the new are ready."""
        from ..consumers.rebuild import rebuild

        store = await self._existing_store()
        return {"events": await rebuild(store.log, store.projections, progress)}
