"""File names that another party has chosen."""

import os.path
import unicodedata
from contextlib import suppress
from email.message import Message
from email.utils import collapse_rfc2231_value

_NAME_BYTES = 180  # of a file system's 255, a number and a hidden prefix take some
_ENDING_BYTES = 20
# Controls, halves of characters, line breaks, and marks such as the one that makes `fdp.exe` read `exe.pdf`.
_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")


def safe_name(name: str) -> str:
    """A name that stays in its folder, is not hidden there, and fits. It is empty if nothing is left."""
    seen = "".join(each for each in name if unicodedata.category(each) not in _UNSEEN)
    name = seen.replace("\\", "/").rpartition("/")[2].strip(". ")
    if len(name.encode()) <= _NAME_BYTES:
        return name
    ending = os.path.splitext(name)[1].encode()[:_ENDING_BYTES]
    return (name.encode()[: _NAME_BYTES - len(ending)] + ending).decode(errors="ignore")


def disposition_name(disposition: str) -> str:
    """The safe name in a `Content-Disposition`, where `filename*` goes before `filename`. It may be empty."""
    header = Message()
    header["content-disposition"] = disposition
    with suppress(TypeError, ValueError):  # both of which the parser raises
        options = header.get_params([], header="content-disposition")
        names = [value for option, value in options if option.lower() == "filename"]
        names.sort(key=lambda name: isinstance(name, str))  # an extended value is a tuple
        return next(filter(None, (safe_name(collapse_rfc2231_value(name)) for name in names)), "")
    return ""
