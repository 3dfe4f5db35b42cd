"""Who signs a step's requests to S3. What its node says wins; only these few variables fill the gaps."""

from dataclasses import dataclass, field

from botocore.credentials import Credentials

from ..interface import NodeError
from .access import S3Access
from .location import Location
from .s3_endpoint import endpoint_and_region, variable


@dataclass(frozen=True, slots=True)
class Account:
    endpoint: str
    region: str
    credentials: Credentials | None = field(repr=False)


def account_for(bucket: Location, access: S3Access) -> Account:
    endpoint, region = endpoint_and_region(access)
    return Account(endpoint.rstrip("/"), region, None if access.anonymous else _credentials(bucket, access))


def _credentials(bucket: Location, access: S3Access) -> Credentials:
    """The keys and their token are one set: the node's if it gives any part."""
    given = (access.access_key_id, access.secret_access_key, access.session_token)
    if not any(given):
        keys = [variable(f"AWS_{name}") for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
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
