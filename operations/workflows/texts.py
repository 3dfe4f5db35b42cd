"""One revision has many texts. Its first is recorded with it, and a deployment keeps any other."""

from dataclasses import replace
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from ...core.errors import RefusedError
from ...core.workflow.texts import same_text
from ...projections.workflows import Revision
from ...service.store import Store

if TYPE_CHECKING:
    from ...compiler.workflow import Compiled


class WorkflowText(TypedDict):
    """What a deployment was made with. `seq` is that deployment's own."""

    name: str
    seq: int
    revision: str
    source: str


async def text_at(store: Store, name: str, seq: int) -> WorkflowText:
    found = await store.projections.workflows.last_text(name, through=seq)
    if found is None:
        raise RefusedError(f"{name} had not been deployed at seq {seq}.", "not-found")
    source = found.source or (await store.revision(found.revision)).source
    return {"name": name, "seq": found.seq, "revision": found.revision, "source": source}


async def as_last_deployed(store: Store, revision: str, through: int | None = None) -> Revision:
    """The revision, with the text that it was last deployed with if it ever was."""
    recorded = await store.revision(revision)
    workflows = store.projections.workflows
    found = await workflows.last_text(recorded.plan.workflow, revision=revision, through=through)
    return replace(recorded, source=found.source) if found and found.source else recorded


async def own_text(store: Store, new: "Compiled") -> str | None:
    """What its deployment must keep. The revision has been recorded, perhaps by another at the same time."""
    recorded = await store.revision(new.plan.revision)
    return None if same_text(recorded.source, new.source) else new.source
