"""Which elements are the rows, and which are lists. In doubt it refuses to guess."""

from collections.abc import Iterable

from ..tables.errors import TableError
from ..tables.markup import split_name
from .names import matches
from .shapes import Shape

_LISTED = 6


def choose_record(document: Shape, record: str | None) -> Shape | None:
    """None for a file that has no records, as a feed on a quiet day."""
    shapes = list(document.descendants())
    if stated := next((shape for shape in shapes if shape.is_record), None):
        return stated
    root, *inner = shapes
    if not root.has_text and not any(shape.has_text or shape.data_attributes for shape in inner):
        return None
    if record:
        parent = record.rpartition("/")[0]
        places = [shape for shape in shapes if parent and matches(parent, shape.path)]
        if places and not any(_like_record(child) for place in places for child in place.kinds):
            return None
        raise TableError("NO_RECORDS", f"no element is {record!r}; {_candidates(shapes)}")
    shape = root
    while not shape.repeats and len(shape.kinds) == 1 and _like_record(shape.kinds[0]):
        if shape is not root and shape.data_attributes:
            break  # no mere wrapper: it may be the only record of the day
        shape = shape.kinds[0]
    # One order with two lines looks just like a header with two orders.
    if shape.repeats or not any(each.repeats or each.children for each in shape.descendants()):
        return shape
    message = f"set `record` to the element that is a row; {_candidates(shapes)}"
    raise TableError("AMBIGUOUS_RECORD", message)


def mark_lists(record: Shape, lists: Iterable[str]) -> None:
    """One that the file lacks is added, if its parent is known, so that it is an empty list."""
    for wanted in lists:
        found = [shape for shape in record.descendants() if matches(wanted, shape.path)]
        for shape in found:
            shape.repeats = True
        parent, _, name = wanted.rpartition("/")
        for place in [] if found else [record, *record.descendants()]:
            if matches(parent, place.path) if parent else place is record:
                local = name.rpartition(":")[2]
                place.children.setdefault(local, Shape((*place.path, local), repeats=True))


def _like_record(shape: Shape) -> bool:
    return bool(shape.repeats or shape.children or shape.data_attributes)


def _candidates(shapes: list[Shape]) -> str:
    likely = sorted(shapes, key=lambda shape: (not shape.repeats, not _like_record(shape), len(shape.path)))
    named = (
        f"{'/'.join(split_name(name)[1] for name in shape.path)} ({shape.count:,})"
        for shape in likely[:_LISTED]
    )
    return f"the file has {', '.join(named)}"
