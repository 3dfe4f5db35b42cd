"""Where a step's S3 is. What its node says wins; only these few variables fill the gaps."""

import os
import re

from ..interface import NodeError
from .access import S3Access

_ENDPOINT = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?(/[\w./-]*)?", re.ASCII)


def endpoint_and_region(access: S3Access) -> tuple[str, str]:
    region = access.region or variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
    if not re.fullmatch(r"[\w-]+", region, re.ASCII):
        raise NodeError("config", "WRONG_REGION", f"{region!r} is not a region, such as eu-west-1")
    endpoint = (
        access.endpoint
        or variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
        or f"https://s3.{region}.amazonaws.com"
    )
    if not (parts := _ENDPOINT.fullmatch(endpoint)) or int((parts[2] or ":0")[1:]) > 65535:
        raise NodeError("config", "BAD_ENDPOINT", "the S3 endpoint must be a URL such as https://s3.example")
    return endpoint, region


def variable(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
