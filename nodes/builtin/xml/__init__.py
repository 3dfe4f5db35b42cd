"""Reading an XML file into a row set."""

from collections.abc import Iterator
from typing import IO, Annotated, Any

from pydantic import AfterValidator, Field

from ...interface import Context, FilePath
from ..files.declarations import file_node
from ..files.encodings import Encoding
from ..tables.reading import Reading, read_copied
from .choice import choose_record, mark_lists
from .document import read_blocks
from .names import element_path
from .rows import read_records
from .shapes import survey

ElementPath = Annotated[str, AfterValidator(element_path)]


class ReadConfig(Reading):
    path: FilePath
    """The file, of any size, which may be compressed with gzip."""
    record: ElementPath | None = None
    """The element that is a row, such as `product` or `offers/offer`. Needed if the file holds more."""
    lists: list[ElementPath] = Field(default_factory=list)
    """Elements that are lists even in a file in which they never repeat, such as `image` or `lines/line`."""
    encoding: Encoding | None = None
    """How its text is stored. By default as the file declares."""


@file_node("read-xml", repeatable=True, only_reads=True, timeout_seconds=3600)
async def read_xml(config: ReadConfig, context: Context) -> dict[str, Any]:
    """Read an XML file as rows: an object for each record, keyed by its elements and attributes."""

    def parse(file: IO[bytes]) -> Iterator[dict[str, Any]]:
        # Two passes, so that an element has the same form in the first row as in the last.
        document = survey(read_blocks(file, config.encoding), config.record)
        if record := choose_record(document, config.record):
            mark_lists(record, config.lists)
            yield from read_records(read_blocks(file, config.encoding), document, record)

    return await read_copied(config, context, parse)
