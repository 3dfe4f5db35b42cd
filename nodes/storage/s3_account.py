"""Where a step's S3 is and who signs. What its node says wins; only these few variables fill the gaps."""

import os
import re
from dataclasses import dataclass, field

from botocore.credentials import Credentials

from ..interface import NodeError
from .access import S3Access
from .location import Location

_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w./-]*)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Account:
    endpoint: str
    region: str
    credentials: Credentials | None = field(repr=False)


def account_for(bucket: Location, access: S3Access) -> Account:
    region = access.region or _variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
    if not re.fullmatch(r"[\w-]+", region, re.ASCII):
        raise NodeError("config", "WRONG_REGION", f"{region!r} is not a region, such as eu-west-1")
    endpoint = (
        access.endpoint
        or _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
        or f"https://s3.{region}.amazonaws.com"
    )
    if not (parts := _ENDPOINT.fullmatch(endpoint)) or int((parts[2] or ":0")[1:]) > 65535:
        raise NodeError("config", "BAD_ENDPOINT", "the S3 endpoint must be a URL such as https://s3.example")
    return Account(endpoint.rstrip("/"), region, None if access.anonymous else _credentials(bucket, access))


def _credentials(bucket: Location, access: S3Access) -> Credentials:
    """The keys and their token are one set: the node's if it gives any part."""
    given = (access.access_key_id, access.secret_access_key, access.session_token)
    if not any(given):
        keys = [_variable(f"AWS_{name}") for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
    else:
        keys = [(key or "").strip() for key in given]
    if not (keys[0] and keys[1]):
        message = (
            f"no credentials for {bucket}: set both `s3.accessKeyId` and `s3.secretAccessKey`, "
            "or neither of them and AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
        raise NodeError("config", "NO_CREDENTIALS", message)
    if not all(key.isascii() and key.isprintable() for key in keys):
        message = f"a key for {bucket} holds a line break or another character that no key has"
        raise NodeError("config", "NO_CREDENTIALS", message)
    return Credentials(*keys)


def _variable(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
