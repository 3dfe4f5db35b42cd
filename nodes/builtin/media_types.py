"""The media type under which a file is sent."""

import mimetypes


def media_type_of(filename: str) -> str:
    media_type, compression = mimetypes.guess_type(filename.rpartition("/")[2].replace(":", "_"))
    # For feed.csv.gz the guess is text/csv, which the bytes are not.
    return media_type if media_type and not compression else "application/octet-stream"
