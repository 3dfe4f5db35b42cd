"""The `Link` header of RFC 8288.

httpx's reader cuts a URL at a semicolon, and misses `rel="next last"` and a `rel` after a value with `=`.
Each of those would end a loop early without a word.
"""

import re

from ...interface import NodeError

_QUOTED = r'"(?:\\.|[^"\\])*+"'
_LINK = re.compile(rf'[\s,]*+<([^>]*+)>((?:[^",<]|{_QUOTED})*+)')
_PARAMETER = re.compile(rf";\s*+([^\s=;]++)\s*+=\s*+({_QUOTED}|[^;]*+)")


def next_link(header: str) -> str | None:
    position = 0
    while link := _LINK.match(header, position):
        parameters = {name.lower(): value for name, value in reversed(_PARAMETER.findall(link[2]))}
        relations = parameters.get("rel", "").strip("\"' ").lower().split()
        if "next" in relations and "anchor" not in parameters:  # with that, it follows something else
            # Sentry has a next link on every page, and says in this way that it leads to nothing.
            return None if parameters.get("results") == '"false"' else link[1]
        position = link.end()
    if "next" in header[position:].lower():
        message = 'the `Link` header is not written as <URL>; rel="next"; give the next page in `next`'
        raise NodeError("data", "BAD_NEXT", message, details={"link": header})
    return None
