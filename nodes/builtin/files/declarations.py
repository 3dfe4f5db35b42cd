"""What can be told from a file node's config as written: whether it repeats safely, and its transaction."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

from pydantic import Strict

from ...interface import Companion, Finding, Mark, RawConfig, Transaction, node
from ...storage.far_sides import far_side_of
from ...storage.location import SCHEME

# An undo or confirm has another `input`, and runs when the step's bundle may be long gone.
_PASSING = re.compile(r"\$\{\{(?:(?!\}\}).)*?(?<![.\w])(input|item|index|nodes|error)\b", re.DOTALL)
_SLASH = re.compile(r"(?<![:/])/")  # one that is not part of ://

Switch = Annotated[bool, Strict(), Mark("literal")]  # read as written, where "false" would count as true


def _is_local(path: object) -> bool:
    """Whether the path is on this machine whatever its expressions give."""
    if not isinstance(path, str):
        return False
    head, expression, _ = path.partition("${{")
    undecided = bool(expression) and ("sftp://".startswith(head) or "s3://".startswith(head))
    return not undecided and not SCHEME.match(head)


def _write_repeats(config: RawConfig) -> bool:
    """An upload runs once, since the far side may have taken the file already. Nobody sees a staged one."""
    path = config.get("path", config.get("to"))
    return not config.get("append") and (bool(config.get("transactional")) or _is_local(path))


def move_repeats(config: RawConfig) -> bool:
    """A move within one server is no upload."""
    source, target = (_SLASH.split(str(config.get(key)))[0] for key in ("from", "to"))
    return _is_local(config.get("to")) or source == target


def _companion(name: str, config: RawConfig) -> Companion:
    """It needs the step's logins, which no output holds, so it gets the lasting start of each path."""
    settings: dict[str, Any] = {key: config[key] for key in ("sftp", "s3") if key in config}
    for key, start in (("path", "pathStart"), ("to", "pathStart"), ("from", "fromStart")):
        if isinstance(path := config.get(key), str) and not _is_local(path):
            passing = _PASSING.search(path)
            if lasting := path[: passing.start()] if passing else path:
                settings[start] = lasting
    return Companion(f"files/{name}", settings)


def _staged_write(config: RawConfig) -> Transaction | None:
    if not config.get("transactional"):
        return None
    return Transaction(_companion("discard", config), _companion("publish", config), staged=True)


def reversible_move(config: RawConfig) -> Transaction | None:
    if not config.get("transactional"):
        return None
    confirm = _companion("drop-replaced", config) if config.get("overwrite") else None
    return Transaction(_companion("move-back", config), confirm)


def deferred_delete(config: RawConfig) -> Transaction | None:
    return Transaction(confirm=_companion("remove", config)) if config.get("transactional") else None


def _check(config: RawConfig) -> Iterator[Finding]:
    for key in ("path", "from", "to"):
        scheme = SCHEME.match(str(config.get(key)))
        if scheme and scheme[1].lower() not in ("sftp", "s3"):
            yield Finding((key,), f"{scheme[0]} is not a place for files; use a local path, sftp:// or s3://")
    if config.get("append") is True:
        for key in ("overwrite", "transactional"):
            if config.get(key) is True:
                yield Finding((key,), f"`append` and `{key}` cannot be used together")
        if str(config.get("path")).startswith("s3://"):
            yield Finding(("append",), "S3 cannot append to an object")
    for key in ("sftp", "s3") if config.get("transactional") else ():
        if passing := _PASSING.search(str(config.get(key))):
            message = (
                f"commit and rollback use `{key}` too, and cannot see `{passing[1]}`; use vars or secrets"
            )
            yield Finding((key,), message)


def _far_side(config: Any) -> str | None:
    """Of two servers, the one that is written to."""
    return far_side_of(config, *(getattr(config, key, "") for key in ("path", "to", "source")))


file_node = partial(node, check=_check, far_side=_far_side)
writing_node = partial(file_node, repeatable=_write_repeats, transaction=_staged_write, connects_first=True)
