"""The second pass: records as objects, in which an element always has the same form."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, tostring

from ..tables.markup import split_name, subtrees
from .names import keys_for
from .shapes import Shape

_TEXT = "#text"
_SPACE = " \t\r\n"


def read_records(blocks: Iterable[bytes], document: Shape, record: Shape) -> Iterator[dict[str, Any]]:
    def is_record(path: list[str]) -> bool:
        shape = document
        for name in path:
            shape = shape.children[name]
        return shape is record

    convert = _object(record, is_prose=False)
    for element in subtrees(blocks, is_record):
        if len(element) or element.attrib or _text(element):
            yield convert(element)


def _text(element: Element) -> str:
    """With any elements in it as markup, which is what the same text in a CDATA section gives."""
    if not len(element):
        return (element.text or "").strip(_SPACE)
    for inner in element.iter():
        inner.tag = split_name(inner.tag)[1]
        inner.attrib = {split_name(name)[1]: text for name, text in inner.attrib.items()}
    bare = Element("x")
    bare.text = element.text
    bare.extend(element)
    return tostring(bare, "unicode").removeprefix("<x>").removesuffix("</x>").strip(_SPACE)


def _converter(shape: Shape) -> Callable[[Element], Any]:
    if shape.data_attributes or (shape.children and not shape.is_prose):
        return _object(shape, shape.is_prose)
    return _text


def _object(shape: Shape, is_prose: bool) -> Callable[[Element], dict[str, Any]]:
    attributes = {name: f"@{key}" for name, key in keys_for(shape.data_attributes).items()}
    converters = {} if is_prose else {child: _converter(child) for child in shape.kinds}
    keys = keys_for(() if is_prose else shape.children)
    children = {
        name: (key, shape.children[name].repeats, converters[shape.children[name]])
        for name, key in keys.items()
    }
    lists = list(dict.fromkeys(key for key, repeats, _ in children.values() if repeats))
    has_text = shape.has_text

    def convert(element: Element) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for name, text in element.items():
            if name in attributes:
                row[attributes[name]] = text
        if is_prose:
            row[_TEXT] = _text(element)
            return row
        for child in element:
            key, repeats, converter = children[child.tag]
            if repeats:
                row.setdefault(key, []).append(converter(child))
            else:
                row[key] = converter(child)
        for key in lists:
            row.setdefault(key, [])
        if has_text:
            row[_TEXT] = "".join([element.text or "", *(child.tail or "" for child in element)]).strip(_SPACE)
        return row

    return convert
