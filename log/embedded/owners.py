"""Who is alive. An owner lives for as long as it holds the lock on its file, which death releases."""

import fcntl
import os
import secrets
from pathlib import Path

NOBODY = ""
"""The owner of a stream that was given up while it still owed something."""

_SERVING = "serving-"
_UNBORN = "."


class Owner:
    def __init__(self, folder: Path, *, serving: bool) -> None:
        self.name = f"{_SERVING if serving else ''}{os.getpid()}-{secrets.token_hex(6)}"
        self._path = folder / self.name
        # Locked before it takes its name, or another process could find it dead and sweep it away.
        unborn = folder / f"{_UNBORN}{self.name}"
        self._file = unborn.open("xb")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        unborn.rename(self._path)

    def release(self) -> None:
        self._path.unlink(missing_ok=True)
        self._file.close()


def living(folder: Path) -> list[str]:
    """The names of the live owners. The files of dead ones are removed on the way."""
    return [name for name in os.listdir(folder) if not name.startswith(_UNBORN) and _lives(folder / name)]


def anyone_serving(folder: Path) -> bool:
    return any(name.startswith(_SERVING) for name in living(folder))


def _lives(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
