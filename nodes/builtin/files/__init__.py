"""The file nodes, and the undo and confirm actions that `transactional: true` gives them."""

from .nodes import copy_file, delete_file, list_files, move_file, read_file, write_file
from .transactions import discard, drop_replaced, move_back, publish, remove

__all__ = [
    "copy_file",
    "delete_file",
    "discard",
    "drop_replaced",
    "list_files",
    "move_back",
    "move_file",
    "publish",
    "read_file",
    "remove",
    "write_file",
]
