"""Deployed workflows, through the API."""

from collections.abc import Sequence
from typing import cast

from ..shapes import Page, Workflow, WorkflowDetail
from .connection import Operations
from .wire import Definition, segment, source_of


class Workflows(Operations):
    async def deploy(self, workflows: Sequence[Definition], *, reason: str | None = None) -> list[Workflow]:
        """Nothing is deployed unless every definition compiles."""
        sources = [await source_of(workflow) for workflow in workflows]
        deployed: Page[Workflow] = await self._connection.post(
            "workflows", definitions=sources, reason=reason
        )
        return deployed["items"]

    async def activate(self, name: str, *, reason: str | None = None) -> Workflow:
        return cast(
            Workflow, await self._connection.post(f"workflows/{segment(name)}/activate", reason=reason)
        )

    async def deactivate(self, name: str, *, reason: str | None = None) -> Workflow:
        path = f"workflows/{segment(name)}/deactivate"
        return cast(Workflow, await self._connection.post(path, reason=reason))

    async def show(self, name: str) -> WorkflowDetail:
        return cast(WorkflowDetail, await self._connection.get(f"workflows/{segment(name)}"))

    async def list(self) -> list[Workflow]:
        deployed: Page[Workflow] = await self._connection.get("workflows")
        return deployed["items"]
