"""The failures that every kind of place has."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..interface import NodeError
from .location import Location


class NameTakenError(NodeError):
    def __init__(self, location: Location) -> None:
        message = f"{location} already exists; set `overwrite: true` to replace it"
        super().__init__("data", "FILE_EXISTS", message, effect="none")


class MissingError(NodeError):
    def __init__(self, location: Location) -> None:
        super().__init__("data", "FILE_NOT_FOUND", f"{location} does not exist", effect="none")


class ChangedError(NodeError):
    def __init__(self, location: Location) -> None:
        message = f"{location} changed while it was being moved, so it was left where it is"
        super().__init__("data", "FILE_CHANGED", message, effect="none")


class OriginalKeptError(NodeError):
    """A move made its copy, and for certain did not remove the original."""


@contextmanager
def removing_original(copy: Location) -> Iterator[None]:
    """A failure now comes after a write."""
    try:
        yield
    except NodeError as error:
        failure = OriginalKeptError if error.effect == "none" else NodeError
        message = f"the file was copied to {copy}, but could not be removed: {error.message}"
        raise failure(
            error.kind,
            error.code,
            message,
            status=error.status,
            effect="unknown",
            unavailable=error.unavailable,
            far_side=error.far_side,
        ) from None


class NoRenameError(NodeError):
    """The place cannot rename this file, which may lie on another volume. A copy may still work."""

    def __init__(self, source: Location, target: Location, reason: str) -> None:
        message = f"cannot rename {source} to {target}: {reason}"
        super().__init__("data", "RENAME_REFUSED", message, effect="none")


def too_late(location: Location) -> NodeError:
    message = f"{location} was not written, as the attempt's time had run out"
    return NodeError("timeout", "TIMEOUT", message, effect="none")


def not_a_file(location: Location) -> NodeError:
    return NodeError("data", "NOT_A_FILE", f"{location} is not a file", effect="none")
