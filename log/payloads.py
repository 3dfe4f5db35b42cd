"""The stores of large values: a folder, S3, or memory."""

import os
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

from ..core.errors import CorruptLogError, RefusedError, UnreachableError
from .disk import make_folder, sync_folder
from .interface import MissingPayloadError

_KEY = re.compile(r"[A-Za-z0-9_-]{1,128}/[0-9a-f]{64}")
_OWN_KEYS = "keys"


def open_payloads(location: str | Path) -> "FolderPayloads | S3Payloads":
    """The store in a folder or at `s3://BUCKET/PREFIX`. Nothing is touched until the first call."""
    text = str(location)
    if text.startswith("s3://"):
        return S3Payloads(text)
    if "://" in text or not text:
        raise RefusedError("The payload store must be a folder or an s3:// address.")
    return FolderPayloads(Path(text))


def _safe(key: str) -> str:
    # Keys are read from the log, which others may be able to write to, and become paths.
    if not _KEY.fullmatch(key):
        raise CorruptLogError(f"{key[:200]!r} is not the key of a stored value.")
    return key


def _verified(key: str, content: bytes | None, store: object) -> bytes:
    if content is None:
        raise MissingPayloadError(f"The stored value {key} is missing from {store}.")
    if sha256(content).hexdigest() != key[-64:]:
        raise CorruptLogError(f"The stored value {key} in {store} has been altered.")
    return content


class FolderPayloads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.expanduser().absolute()

    def __str__(self) -> str:
        return str(self._folder)

    def put(self, key: str, content: bytes) -> None:
        path = self._folder / _safe(key)
        try:
            if not path.exists() or path.stat().st_size != len(content):
                make_folder(path.parent)
                _write_whole(path, content)
            # Also when the names were there: whoever made them may not have synced them yet.
            sync_folder(path.parent)
            sync_folder(self._folder)
        except OSError as error:
            raise UnreachableError(f"Cannot write to the payload store {self}: {error.strerror}.") from error

    def get(self, key: str) -> bytes:
        try:
            content = (self._folder / _safe(key)).read_bytes()
        except FileNotFoundError:
            content = None
        except OSError as error:
            raise UnreachableError(f"Cannot read the payload store {self}: {error.strerror}.") from error
        return _verified(key, content, self)

    def own_key(self, name: str) -> str:
        """A random key of the installation's, made by whoever asks first. No event can refer to it."""
        path = self._folder / _OWN_KEYS / name
        try:
            if not path.exists():
                make_folder(path.parent)
                with suppress(FileExistsError):
                    _write_whole(path, secrets.token_hex().encode(), os.link, 0o600)
            sync_folder(path.parent)
            return path.read_text()
        except OSError as error:
            raise UnreachableError(f"Cannot get the key {path}: {error.strerror}.") from error


def _write_whole(
    path: Path, content: bytes, place: Callable[[Path, Path], None] = os.replace, mode: int = 0o666
) -> None:
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


class S3Payloads:
    """A bucket, reached with the usual `AWS_*` variables."""

    def __init__(self, url: str) -> None:
        try:
            from obstore.exceptions import BaseError
            from obstore.store import S3Store
        except ImportError:
            raise RefusedError("A payload store on S3 needs Mulligan's `s3` extra (obstore).") from None
        self._url = url
        # obstore reports some answers of the service as built-in errors.
        self._errors = (BaseError, OSError)
        try:
            # With no `client_options`, which would hide their variables. A request may then take 30 s.
            self._store = S3Store.from_url(
                url,
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=15)},
            )
        except (BaseError, ValueError) as error:
            raise RefusedError(f"The payload store {url} cannot be used: {_summary(error)}") from error

    def __str__(self) -> str:
        return self._url

    def put(self, key: str, content: bytes) -> None:
        try:
            self._store.put(_safe(key), content)
        except self._errors as error:
            raise UnreachableError(f"Cannot write to the payload store {self}: {_summary(error)}") from error

    def get(self, key: str) -> bytes:
        try:
            content = self._store.get(_safe(key)).bytes().to_bytes()
        except FileNotFoundError:
            content = None
        except self._errors as error:
            raise UnreachableError(f"Cannot read the payload store {self}: {_summary(error)}") from error
        return _verified(key, content, self)

    def own_key(self, name: str) -> str:
        from obstore.exceptions import AlreadyExistsError

        path = f"{_OWN_KEYS}/{name}"
        try:
            with suppress(AlreadyExistsError):
                self._store.put(path, secrets.token_hex().encode(), mode="create")
            return self._store.get(path).bytes().to_bytes().decode()
        except self._errors as error:
            raise UnreachableError(f"Cannot get the key {path} in {self}: {_summary(error)}") from error


def _summary(error: Exception) -> str:
    return str(error).partition("\n")[0]


class MemoryPayloads:
    """For tests and simulations."""

    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}

    def put(self, key: str, content: bytes) -> None:
        self.contents[_safe(key)] = content

    def get(self, key: str) -> bytes:
        return _verified(key, self.contents.get(_safe(key)), "memory")
