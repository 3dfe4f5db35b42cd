"""The first pass: which elements a document has, and what each may hold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..tables.markup import DEPTH_LIMIT, Markup, split_name
from .names import matches

_SHAPE_LIMIT = 10_000
_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance"


@dataclass(slots=True, eq=False)
class Shape:
    """All the elements of one name in one place."""

    path: tuple[str, ...]
    is_record: bool = False
    in_record: bool = False
    children: dict[str, "Shape"] = field(default_factory=dict)  # under each spelling of their names
    attributes: dict[str, str] = field(default_factory=dict)  # only the keys count
    count: int = 0
    repeats: bool = False
    has_text: bool = False
    is_prose: bool = False  # text and elements side by side
    # While one of them is open:
    number: int = 0
    parent_number: int = -1
    saw_text: bool = False
    saw_child: bool = False

    @property
    def kinds(self) -> list["Shape"]:
        return list(dict.fromkeys(self.children.values()))

    @property
    def data_attributes(self) -> list[str]:
        """Less those that only speak to a validator."""
        names = ((name, *split_name(name)) for name in self.attributes)
        return [name for name, namespace, local, _ in names if namespace != _INSTANCE or local == "type"]

    def descendants(self) -> Iterator["Shape"]:
        for child in self.kinds:
            yield child
            yield from child.descendants()


def survey(blocks: Iterable[bytes], record: str | None) -> Shape:
    """The document's shape, whose child is the root's. Records share one shape, wherever they stand."""
    markup = Markup()
    current = document = Shape(())
    above: list[Shape] = []
    records: Shape | None = None
    shapes = number = 0

    def new_child(name: str) -> Shape:
        nonlocal records, shapes
        shapes += 1
        if shapes > _SHAPE_LIMIT:
            raise markup.too_many_names()
        if len(above) >= DEPTH_LIMIT:
            raise markup.too_deep()
        path = (*current.path, name)
        if record and not current.in_record and matches(record, path):
            records = records or Shape(path, is_record=True, in_record=True)
            return records
        unprefixed = name.split("\n")[:2]
        same = (child for other, child in current.children.items() if other.split("\n")[:2] == unprefixed)
        return (len(unprefixed) > 1 and next(same, None)) or Shape(path, in_record=current.in_record)

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal current, number
        shape = current.children.get(name) or current.children.setdefault(name, new_child(name))
        if shape.parent_number == current.number:
            shape.repeats = True
        if attributes:
            shape.attributes.update(dict.fromkeys(attributes, ""))
        number += 1
        shape.count += 1
        shape.number, shape.parent_number = number, current.number
        shape.saw_text = shape.saw_child = False
        current.saw_child = True
        above.append(current)
        current = shape

    def text(content: str) -> None:
        if not content.isspace():
            current.has_text = current.saw_text = True

    def end(name: str) -> None:
        nonlocal current
        if current.saw_child and current.saw_text:
            current.is_prose = True
        current = above.pop()

    parser = markup.parser
    parser.StartElementHandler, parser.CharacterDataHandler, parser.EndElementHandler = start, text, end
    for _ in markup.feed(blocks):
        pass
    return document
