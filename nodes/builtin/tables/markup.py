"""XML through expat, within bounds. Nothing that a document points to is ever opened."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from .errors import ROW_LIMIT_CHARACTERS, TableError

DEPTH_LIMIT = 100
_NAME_LIMIT = 20_000
_DECLARED_CHARACTERS = 100
_DECLARATION_LIMIT = 10_000
_TAG_LIMIT_BYTES = 4 * 1024 * 1024
_ROW_LIMIT_ELEMENTS = 200_000

_PLAINER = {
    expat.errors.XML_ERROR_NO_ELEMENTS: "the file ends before its elements do; was it cut short?",
    expat.errors.XML_ERROR_UNCLOSED_TOKEN: "the file ends inside a tag; was it cut short?",
    expat.errors.XML_ERROR_INVALID_TOKEN: "a character is out of place; write & as &amp; and < as &lt;",
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: "the file does not declare this entity; write &nbsp; as &#160;, "
    "and likewise others",
    expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "something follows the end of the outermost element",
    expat.errors.XML_ERROR_UNBOUND_PREFIX: "a prefix has no xmlns declaration",
}


def split_name(name: str) -> tuple[str, str, str]:
    """The namespace, the local name and the prefix of a name as the parser gives it."""
    parts = name.split("\n")
    return ("", name, "") if len(parts) == 1 else (parts[0], parts[1], "".join(parts[2:]))


class Markup:
    """One pass through one document. The caller sets the handlers of `parser`."""

    def __init__(self) -> None:
        self.parser = expat.ParserCreate(namespace_separator="\n")
        self.parser.namespace_prefixes = self.parser.buffer_text = True
        self.parser.EntityDeclHandler = self._entity
        self.parser.AttlistDeclHandler = self._default
        self.parser.SkippedEntityHandler = self._skipped
        # With a handler, prefixes count among the parser's names.
        self.parser.StartNamespaceDeclHandler = lambda prefix, namespace: None
        self._declarations = 0

    def error(self, code: str, message: str) -> TableError:
        return TableError(code, message, self.parser.CurrentLineNumber)

    def too_deep(self) -> TableError:
        return self.error("XML_TOO_COMPLEX", f"elements are nested more than {DEPTH_LIMIT} deep, the limit")

    def too_many_names(self) -> TableError:
        return self.error("XML_TOO_COMPLEX", "the file has more than 10,000 kinds of element, the limit")

    def feed(self, blocks: Iterable[bytes]) -> Iterator[None]:
        """Pauses after each block."""
        parser, size_bytes = self.parser, 0
        try:
            for block in blocks:
                parser.Parse(block)
                size_bytes += len(block)
                if size_bytes - parser.CurrentByteIndex > _TAG_LIMIT_BYTES:
                    raise self.error("XML_TOO_COMPLEX", "a tag or comment is over 4 MB, the limit")
                if len(parser.intern) > _NAME_LIMIT:
                    raise self.too_many_names()
                yield
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            message = f"at column {error.offset + 1}, {_PLAINER.get(reason, f'the XML is broken: {reason}')}"
            raise TableError("BAD_XML", message, error.lineno) from None
        yield

    def _entity(self, name: str, is_parameter: bool, text: str | None, *_: Any) -> None:
        if text is None:
            raise self.error(
                "UNSAFE_XML", f"the entity {name!r} stands for another file, which is never read"
            )
        if is_parameter or "&" in text or "<" in text:
            raise self.error("UNSAFE_XML", f"the entity {name!r} expands to markup or to other entities")
        self._declare(f"the entity {name!r}", text)

    def _default(self, element: str, name: str, kind: str, text: str | None, required: bool) -> None:
        self._declare(f"the default of the attribute {name!r}", text or "")

    def _skipped(self, name: str, is_parameter: bool) -> None:
        raise self.error("BAD_XML", f"the file does not declare the entity {name!r}")

    def _declare(self, what: str, text: str) -> None:
        self._declarations += 1
        if len(text) > _DECLARED_CHARACTERS:
            raise self.error(
                "UNSAFE_XML", f"{what} expands past {_DECLARED_CHARACTERS} characters, the limit"
            )
        if self._declarations > _DECLARATION_LIMIT:
            raise self.error(
                "UNSAFE_XML", f"the DOCTYPE has over {_DECLARATION_LIMIT:,} declarations, the limit"
            )


def subtrees(
    blocks: Iterable[bytes], wanted: Callable[[list[str]], bool], tag: Callable[[str], str] = str
) -> Iterator[Element]:
    """The outermost elements whose paths are wanted, each whole. Nothing else of the document is kept."""
    markup = Markup()
    parser, builder = markup.parser, TreeBuilder()
    path: list[str] = []
    done: list[Element] = []
    depth = elements = characters = line = 0

    def start_outside(name: str, attributes: dict[str, str]) -> None:
        nonlocal builder, depth, elements, characters, line
        path.append(name)
        if len(path) > DEPTH_LIMIT:
            raise markup.too_deep()
        if wanted(path):
            builder, depth, elements, characters, line = TreeBuilder(), 0, 0, 0, parser.CurrentLineNumber
            parser.StartElementHandler, parser.EndElementHandler = start, end
            parser.CharacterDataHandler = text
            start(name, attributes)

    def end_outside(name: str) -> None:
        path.pop()

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth, elements, characters
        depth += 1
        elements += 1
        if attributes:
            elements += len(attributes)
            characters += sum(map(len, attributes.values()))
        if depth > DEPTH_LIMIT:
            raise markup.too_deep()
        builder.start(tag(name), attributes)

    def text(content: str) -> None:
        nonlocal characters
        characters += len(content)
        builder.data(content)

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        element = builder.end(name)
        if not depth:
            refuse_large()
            done.append(element)
            path.pop()
            parser.StartElementHandler, parser.EndElementHandler = start_outside, end_outside
            parser.CharacterDataHandler = None

    def refuse_large() -> None:
        if characters > ROW_LIMIT_CHARACTERS or elements > _ROW_LIMIT_ELEMENTS:
            limit = f"16 MB or {_ROW_LIMIT_ELEMENTS:,} elements and attributes"
            raise TableError("ROW_TOO_LARGE", f"<{split_name(path[-1])[1]}> is over {limit}, the limit", line)

    parser.StartElementHandler, parser.EndElementHandler = start_outside, end_outside
    for _ in markup.feed(blocks):
        refuse_large()
        yield from done
        done.clear()
