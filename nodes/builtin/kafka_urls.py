"""A Kafka cluster as one URL: `kafka://USER:PASSWORD@HOST:PORT?OPTION=VALUE`."""

from urllib.parse import parse_qsl, unquote, urlsplit

from ...core.spelling import quoted
from ...log.kafka.cluster import MECHANISMS, KafkaOptions
from ..interface import NodeError
from .network import is_loopback

_FILES = ("caFile", "certificateFile", "keyFile")
_OPTIONS = ("tls", "mechanism", "servers", *_FILES)
_FORM = "must look like kafka://HOST:PORT, with any further brokers in ?servers=HOST:PORT,HOST:PORT"


def options_of(url: str) -> KafkaOptions:
    """No failure quotes the URL, which may hold a password."""
    try:
        parts = urlsplit(url.strip())
        given = dict(parse_qsl(parts.query, keep_blank_values=True))
        servers = [parts.netloc.rpartition("@")[2], *filter(None, given.get("servers", "").split(","))]
        addresses = [(each.hostname or "", each.port) for each in (urlsplit(f"//{s}") for s in servers)]
    except ValueError:
        raise _bad(_FORM) from None
    if parts.scheme != "kafka" or parts.path.strip("/") or parts.fragment or not all(map(all, addresses)):
        raise _bad(_FORM)
    if unknown := sorted(given.keys() - _OPTIONS):
        raise _bad(f"has no option {quoted(unknown[0])}; the options are {', '.join(_OPTIONS)}")
    username, password = unquote(parts.username or ""), unquote(parts.password or "")
    files = {option: given[option] for option in _FILES if given.get(option)}
    is_local = all(is_loopback(host) for host, _ in addresses)
    tls = given.get("tls", "false" if is_local and not username and not files else "true")
    mechanism = given.get("mechanism", "").upper() or None
    if tls not in ("true", "false"):
        raise _bad("takes tls=true or tls=false")
    if mechanism not in (None, *MECHANISMS):
        raise _bad(f"takes as its mechanism one of {', '.join(MECHANISMS)}")
    if tls == "false" and files:
        raise _bad("names a file for TLS, and also says tls=false")
    if tls == "false" and mechanism == "PLAIN" and not is_local:
        raise _bad("would send the password unencrypted; use TLS, or a SCRAM mechanism")
    return KafkaOptions(
        ",".join(servers),
        tls=tls == "true",
        ca_file=files.get("caFile"),
        certificate_file=files.get("certificateFile"),
        key_file=files.get("keyFile"),
        sasl_mechanism=mechanism,
        username=username or None,
        password=password or None,
    )


def _bad(problem: str) -> NodeError:
    return NodeError("config", "BAD_URL", f"the URL of a Kafka cluster {problem}")
