"""The server behind a path."""

from ..interface import NodeError
from .access import Access, S3Access
from .location import SCHEME, parse_location
from .s3_endpoint import endpoint_and_region


def far_side_of(access: Access, *paths: str) -> str | None:
    """A URL at the server of the first remote path. None too if that is bad, which the step will report."""
    if (path := next(filter(SCHEME.match, paths), None)) is None:
        return None
    try:
        location = parse_location(path)
        return endpoint_and_region(access.s3 or S3Access())[0] if location.scheme == "s3" else str(location)
    except NodeError:
        return None
