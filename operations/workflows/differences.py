"""How one revision differs from another: by setting, node, edge and trigger, in the keys of the file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from typing_extensions import TypedDict

from ...core import exact_json
from ...core.connection import Connection
from ...core.plan import Plan

if TYPE_CHECKING:
    from .outline import Edge, Outline, Part

_Path = tuple[str | int, ...]

_ABSENT = object()
_DATA = {"config", "vars", "output"}
"""Below these keys is a user's data, whose order of keys a far side may see."""
_HIDDEN = "***"


class Change(TypedDict):
    """One value, by its keys and positions. It has no `before` if it is added, and no `after` if removed.

    If the keys of a mapping, or the nodes, edges or triggers are `reordered`, both sides list their names.
    """

    path: list[str | int]
    kind: Literal["added", "removed", "changed", "reordered"]
    before: Any
    after: Any


class PartDiff(TypedDict):
    """A node or a trigger. Of one that is added or removed, `changes` has the keys that its file states."""

    id: str
    type: str
    kind: Literal["added", "removed", "changed"]
    changes: list[Change]


EdgeDiff = TypedDict("EdgeDiff", {"kind": Literal["added", "removed"], "from": str, "port": str, "to": str})


class Differences(TypedDict):
    """`settings` has all that belongs to no node, edge or trigger, such as `vars`."""

    settings: list[Change]
    nodes: list[PartDiff]
    edges: list[EdgeDiff]
    triggers: list[PartDiff]


class ConnectionDiff(TypedDict):
    """A connection against its deployed revision, the `base`. What may be a credential is hidden."""

    name: str
    revision: str
    base: str | None
    same: bool
    changes: list[Change]


def path_of(change: Change) -> str:
    """As people read it: `config.rows[2].price`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in change["path"])[1:]


def differences(old: "Outline", new: "Outline") -> Differences:
    orders = [
        *_reordered(("nodes",), list(old.nodes), list(new.nodes)),
        *_reordered(("edges",), list(map(_edge_name, old.edges)), list(map(_edge_name, new.edges))),
        *_reordered(("triggers",), list(old.triggers), list(new.triggers)),
    ]
    settings = _changes(old.settings.keys, new.settings.keys if old.nodes else new.settings.stated)
    return {
        "settings": [*settings, *orders],
        "nodes": list(_parts(old.nodes, new.nodes, "nodeSlug")),
        "edges": [*_edges("removed", old.edges, new.edges), *_edges("added", new.edges, old.edges)],
        "triggers": list(_parts(old.triggers, new.triggers, "type")),
    }


def changed_names(old: Plan, new: Plan) -> list[str]:
    """For a run's report, which gets passed around: no values, since one may be a written-out password."""
    from .outline import outline_of  # slow to import

    found, names = differences(outline_of(old), outline_of(new)), []
    for node in found["nodes"]:
        paths = (each["path"][: 2 if each["path"][0] == "config" else 1] for each in node["changes"])
        keys = ", ".join(dict.fromkeys(".".join(map(str, path)) for path in paths))
        names.append(
            f"node {node['id']}" + (f": {keys}" if node["kind"] == "changed" else f" was {node['kind']}")
        )
    names += [f"edge {each['from']} → {each['to']} was {each['kind']}" for each in found["edges"]]
    return names + ["vars"] * (old.vars != new.vars)


def _parts(old: Mapping[str, "Part"], new: Mapping[str, "Part"], type_key: str) -> Iterator[PartDiff]:
    for name, part in {**old, **new}.items():
        kind = part.keys[type_key]
        stated = {key: value for key, value in part.stated.items() if key != type_key}
        if name not in old:
            yield PartDiff(id=name, type=kind, kind="added", changes=list(_changes({}, stated)))
        elif name not in new:
            yield PartDiff(id=name, type=kind, kind="removed", changes=list(_changes(stated, {})))
        elif changes := list(_changes(old[name].keys, part.keys)):
            yield PartDiff(id=name, type=kind, kind="changed", changes=changes)


def _edges(
    kind: Literal["added", "removed"], edges: Sequence["Edge"], others: Sequence["Edge"]
) -> list[EdgeDiff]:
    known = set(others)
    return [
        {"kind": kind, "from": at, "port": port, "to": to}
        for at, port, to in edges
        if (at, port, to) not in known
    ]


def _edge_name(edge: "Edge") -> str:
    return "{}.{} > {}".format(*edge)


def _changes(old: Any, new: Any, path: _Path = ()) -> Iterator[Change]:
    if old is _ABSENT:
        yield Change(path=list(path), kind="added", before=None, after=new)
    elif new is _ABSENT:
        yield Change(path=list(path), kind="removed", before=old, after=None)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
        if _DATA.intersection(path):
            yield from _reordered(path, list(old), list(new))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(*pair, (*path, position))
    elif exact_json.dumps(old) != exact_json.dumps(new):  # by their text, or `1` would equal `true`
        yield Change(path=list(path), kind="changed", before=old, after=new)


def _reordered(path: _Path, old: list[str], new: list[str]) -> Iterator[Change]:
    kept = set(old) & set(new)
    before, after = ([name for name in names if name in kept] for names in (old, new))
    if before != after:
        yield Change(path=list(path), kind="reordered", before=before, after=after)


def connection_diff(old: Connection | None, new: Connection) -> ConnectionDiff:
    from ..connections.states import shown_url  # that package imports this one

    changes = list(_changes(_connection_keys(old) if old else {}, _connection_keys(new)))
    for change in changes:
        key, before, after = change["path"][0], change["before"], change["after"]
        if key == "url":
            change["before"], change["after"] = old and shown_url(old), shown_url(new)
        elif key in ("auth", "headers"):
            change["before"], change["after"] = _hidden(before), _hidden(after)
    base = old.revision if old else None
    return ConnectionDiff(
        name=new.name, revision=new.revision, base=base, same=base == new.revision, changes=changes
    )


def _connection_keys(connection: Connection) -> dict[str, Any]:
    limits = {
        "rateLimit": connection.per_second and {"perSecond": whole(connection.per_second)},
        "concurrency": connection.concurrency,
        "probe": connection.probe and exact_json.loads(connection.probe.config)["url"],
        "maxHoldSeconds": whole(connection.max_hold_seconds),
    }
    keys: dict[str, Any] = exact_json.loads(connection.config)
    return keys | {key: value for key, value in limits.items() if value is not None}


def _hidden(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _hidden(part) for key, part in value.items()}
    return None if value is None else _HIDDEN


def whole(value: Any) -> Any:
    """As people write it: 60, where a plan has 60.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
