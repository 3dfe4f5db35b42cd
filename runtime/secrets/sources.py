"""Where secrets come from: `MULLIGAN_SECRET_NAME`, or else the file `NAME` in a secrets folder."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from ...nodes.interface import NodeError
from .links import KEY_NAME, Links
from .scrubber import SHORTEST_SECRET
from .seals import UNNOTED, Key, Seal, opened

PREFIX = "MULLIGAN_SECRET_"
_SURVEY_SECONDS = 1.0
_FILE_LIMIT_BYTES = 64 * 1024


class Secrets:
    def __init__(
        self,
        folder: Path | str | None = None,
        environment: Mapping[str, str] = os.environ,
        links: Links | None = None,
    ) -> None:
        """With no `links`, they lead nowhere and last as long as this object."""
        self.links = links or Links("https://mulligan.invalid", token_hex)
        self._folder = Path(folder) if folder else None
        self._environment = environment
        self._surveyed_at = -_SURVEY_SECONDS
        self._survey: dict[str, str] = {}

    def get(self, name: str) -> str | None:
        """The secret as it is now, if there is one. The name may also be stored in capitals."""
        if name == KEY_NAME:
            return self.links.key
        for spelling in dict.fromkeys((name, name.upper())):
            secret = self._environment.get(PREFIX + spelling)
            if secret is None and self._folder:
                secret = _read(self._folder, spelling)
            if secret is not None:
                return secret
        return None

    def __contains__(self, name: object) -> bool:
        """Whether the secret is set, can be read, and is not empty."""
        try:
            return bool(self.get(str(name)))
        except NodeError:
            return False

    def require(self, name: str) -> str:
        """The secret, or a `config` failure."""
        secret = self.get(name)
        if not secret:
            elsewhere = f", or write it to {self._folder / name}" if self._folder else ""
            state = "not set" if secret is None else "empty"
            message = f"the secret {name} is {state}; set {PREFIX}{name} where the engine runs{elsewhere}"
            raise NodeError("config", "SECRET_MISSING", message)
        if len(secret) < SHORTEST_SECRET:
            message = (
                f"the secret {name} has fewer than {SHORTEST_SECRET} characters, so it cannot be told from "
                "ordinary data and kept out of the history; use a longer one, or put the value in `vars`"
            )
            raise NodeError("config", "SECRET_TOO_SHORT", message)
        return secret

    def open(self, seal: Seal, where: str) -> tuple[Key, str]:
        """The secrets that a seal was made with, and the JSON text in it. `where` is for the failure."""
        names = " and ".join(seal.secrets)
        mend = "run the step that gave it again, or correct the value"
        key = tuple((name, self.get(name) or "") for name in seal.secrets)
        if seal == UNNOTED:
            code = "SECRET_NOT_KEPT"
            problem = (
                "a secret that release 0.1.0 did not note; correct the value, or start a new run with it"
            )
        elif not key:
            code = "SECRET_NOT_KEPT"
            problem = "a credential that is not kept, such as a fetched token; read only the fields beside it"
        elif unset := next((name for name, secret in key if not secret), None):
            code = "SECRET_MISSING"
            problem = f"the secret {unset}, which is not set where the engine runs; set it, {mend}"
        elif (json := opened(seal.sealed, key)) is None:
            code = "SECRET_CHANGED"
            problem = f"the secret {names}, which has changed since; {mend}"
        else:
            return key, json
        # A node may read its input or its rows after it has begun its work.
        raise NodeError("config", code, f"{where or 'the value'} was masked for {problem}", effect="unknown")

    def survey(self) -> Mapping[str, str]:
        """Every secret, as of the last second. It is the same object for as long as none changes."""
        now = time.monotonic()
        if now - self._surveyed_at >= _SURVEY_SECONDS:
            self._surveyed_at = now
            names = [name.removeprefix(PREFIX) for name in list(self._environment) if name.startswith(PREFIX)]
            if self._folder and self._folder.is_dir():
                with suppress(PermissionError):  # its files may still be readable by name
                    names += os.listdir(self._folder)
            found = {}
            for name in names:
                with suppress(NodeError):  # the step that uses it reports that
                    if secret := self.get(name):
                        found[name] = secret
            if found != self._survey:
                self._survey = found
        return self._survey


def _read(folder: Path, name: str) -> str | None:
    if "/" in name or "\0" in name or name.startswith("."):
        return None
    path = folder / name
    try:
        if not path.is_file():
            return None
        if path.stat().st_size <= _FILE_LIMIT_BYTES:
            # Editors and `echo` end a file with a line break that is no part of the secret.
            return path.read_text(encoding="utf-8-sig").rstrip("\n")
        reason = "it is larger than 64 KB"
    except UnicodeDecodeError:
        reason = "it is not UTF-8 text"
    except OSError as error:
        reason = str(error.strerror)
    raise NodeError("config", "SECRET_UNREADABLE", f"the secret {name} cannot be read from {path}: {reason}")
