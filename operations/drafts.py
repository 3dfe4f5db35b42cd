"""Drafts: what an editor needs to know of a workflow's text while that is being written."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Annotated

from typing_extensions import TypedDict

from ..core.errors import RefusedError
from .answers.explanation import Explanation, explanation
from .answers.previews import ExpressionPreview
from .answers.validation import Checked
from .arguments.lookup import run_row
from .declaration.operation import Noun, operation
from .declaration.parameters import Key
from .definitions import Definition, Text, text_of, verdict_on
from .wording.handling import DIRECTIVES

if TYPE_CHECKING:
    from ..compiler.sketch import Sketch
    from ..nodes.catalog import Catalog


class Word(TypedDict):
    """A name as one types it, with a few words about it."""

    name: str
    detail: str


class Vocabulary(TypedDict):
    """What each directive of `onError` does, and how each filter and test is called."""

    directives: dict[str, str]
    filters: list[Word]
    tests: list[Word]


_Path = Annotated[
    Sequence[str | int],
    Key(
        'The way to a field, which need not exist yet: ["nodes", 2, "config", "url"].',
        kind=list[int | str],
        write=list,
        limits={"max_length": 200},
    ),
]
_Typed = Annotated[str, Key("The field's text, with its `${{ }}`.", limits={"max_length": 1024 * 1024})]
_Record = Annotated[str | None, Key("An incomplete execution of the run, whose bundle is then taken.")]


class Drafts(Noun):
    """None of these refuses a draft for its errors, since one has some most of the time."""

    tag = "workflows"

    @operation("explain_definition", "POST /drafts/explain", "viewer")
    async def explain(self, definition: Definition) -> Explanation:
        """What `validate` says, and each node with its ports, its edges and the settings in force."""
        checked, sketch = await self._read(definition)
        return await asyncio.to_thread(explanation, await verdict_on(self._session, checked), sketch)

    @operation("show_vocabulary", "GET /drafts/vocabulary", "viewer")
    async def vocabulary(self) -> Vocabulary:
        from ..expressions import signatures

        filters, tests = _words(signatures.of_filters().items()), _words(signatures.of_tests().items())
        return {"directives": dict(DIRECTIVES), "filters": filters, "tests": tests}

    @operation("list_names", "POST /drafts/names", "viewer")
    async def names(self, definition: Definition, path: _Path) -> list[Word]:
        """The names that an expression in that field may read. None if no expression may stand there."""
        from ..compiler.names import names_at

        _, sketch = await self._read(definition)
        return _words(await asyncio.to_thread(names_at, sketch, tuple(path))) if sketch else []

    @operation("preview_expression", "POST /drafts/preview", "operator", reads_only=True)
    async def preview(
        self, definition: Definition, run: str, path: _Path, text: _Typed, *, record: _Record = None
    ) -> ExpressionPreview:
        """The value that a text with expressions would have in that field, on a past run.

        It is that of the node's step that failed, or else of its first. It reads no secret and sends nothing.
        It takes an operator, since it runs the draft's inline nodes.
        """
        from .previewing import preview_of

        row = await run_row(await self._store(), run)
        _, sketch = await self._read(definition)
        if sketch and sketch.name not in (None, row.workflow):
            raise RefusedError(f"The file defines the workflow {sketch.name}, not {row.workflow}.", "misfit")
        return await preview_of(text, tuple(path), sketch, row, record, self._session)

    async def _read(self, definition: Definition) -> "tuple[Checked, Sketch | None]":
        catalog = self._session.catalog()
        return await asyncio.to_thread(lambda: _examined(text_of(definition), catalog))


def _words(pairs: Iterable[tuple[str, str]]) -> list[Word]:
    return [{"name": name, "detail": detail} for name, detail in pairs]


@lru_cache(maxsize=4)  # an editor asks several things about one text, and parsing is most of the work
def _examined(source: Text, catalog: "Catalog") -> "tuple[Checked, Sketch | None]":
    from ..compiler.problems import DefinitionError
    from ..compiler.sketch import read_draft, sketch_of
    from ..compiler.workflow import compile_workflow

    try:
        data, report = read_draft(source.text, source.filename)
    except DefinitionError as error:
        return Checked(source.filename, error.problems), None
    checked = Checked.of(source.filename, partial(compile_workflow, data, source.text, catalog, report))
    return checked, sketch_of(data, catalog, report)
