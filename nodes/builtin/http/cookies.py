"""The cookies that redirects set, which last until their request has its answer."""

from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.request import Request

import httpx

# As in a browser, a cookie that names no domain is for its own host alone.
_POLICY = DefaultCookiePolicy(strict_domain=True, strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
# A character for each byte. In Latin-1 the last byte of an `à` in UTF-8 is a space, which the jar strips.
_BYTES = "cp437"


class RedirectCookies:
    def __init__(self) -> None:
        # Cookies know no ports, but another port is another party. HTTP's and HTTPS's own are both None.
        self._by_port: dict[int | None, httpx.Cookies] = {}

    def keep(self, response: httpx.Response) -> None:
        jar = self._by_port.setdefault(response.request.url.port, httpx.Cookies(CookieJar(_POLICY)))
        copy = httpx.Response(response.status_code, request=response.request)
        copy.headers = httpx.Headers(response.headers.raw, encoding=_BYTES)
        jar.extract_cookies(copy)

    def add(self, url: httpx.URL, headers: dict[str, bytes]) -> None:
        """They join the step's own cookies, and replace those of the same name."""
        if not (jar := self._by_port.get(url.port)):
            return
        jar.jar.add_cookie_header(request := Request(str(url)))  # httpx's own way takes only ASCII
        if fresh := request.get_header("Cookie", "").encode(_BYTES):
            names = set(map(_name, fresh.split(b";")))
            own = [
                each.strip() for each in headers.get("cookie", b"").split(b";") if _name(each) not in names
            ]
            headers["cookie"] = b"; ".join(filter(None, [*own, fresh]))


def _name(cookie: bytes) -> bytes:
    return cookie.partition(b"=")[0].strip()
