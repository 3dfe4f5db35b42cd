"""From a file of connections to their revisions, or to everything that is wrong with it."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ..core.connection import Connection
from ..core.ids import derived_id
from ..core.origins import origin_of
from ..core.plan import Action, Retry
from ..core.spelling import quoted
from ..nodes.catalog import Catalog, is_built_in
from ..nodes.interface import NodeError, NodeType
from ..triggers.keys import name_fault
from .problems import DefinitionError, Problem, Report, Section, suggest
from .references import check_only_secrets
from .shapes import ConnectionShape, ConnectionsShape
from .validation import read_shape, report_faults
from .written import ANY_CONNECTION, as_json, path_fault, with_stand_ins

# One event holds all connections, when their stream is summarized.
_SIZE_LIMIT_BYTES = 8 * 1024
_PROBE_TIMEOUT_SECONDS = 10.0
_HTTP = ("https", "http")
_LOGIN_ONLY = ("postgresql", "smtp", "smtps", "kafka")
_EXAMPLE_URL = "https://shop.example/api"


@dataclass(frozen=True, slots=True)
class CompiledConnections:
    connections: tuple[Connection, ...]
    warnings: tuple[Problem, ...]


def compile_connections(data: dict[str, Any], catalog: Catalog, report: Report) -> CompiledConnections:
    shape = read_shape(ConnectionsShape, data, Section(report, (), "the file of connections"))
    connections = []
    for name, entry in shape.connections.items() if shape else ():
        section = Section(report, ("connections", name), f"connection {quoted(name)}")
        connections.append(_connection(name, entry, catalog, section))
    if report.errors:
        raise DefinitionError(report.problems())
    return CompiledConnections(tuple(filter(None, connections)), report.problems())


def _connection(name: str, entry: Any, catalog: Catalog, section: Section) -> Connection | None:
    if fault := name_fault(name):
        section.error(f"its name {fault}")
    if not isinstance(entry, dict):
        section.error("it must be a mapping with `url`", f"as in {{url: {_EXAMPLE_URL}}}")
        return None
    shape, request = read_shape(ConnectionShape, entry, section), catalog.get("http-request")
    assert request is not None
    if shape is None:
        return None
    settings = {key: entry[key] for key in ("url", "auth", "headers") if getattr(shape, key) is not None}
    config = as_json(settings, sort_keys=True)
    if len(f"{config}{shape.probe or ''}".encode()) > _SIZE_LIMIT_BYTES:
        section.error("it is larger than the limit of 8 KB", "keep a long value in a secret")
    _check_credentials(settings, request, section)
    check_only_secrets({"auth": shape.auth, "headers": shape.headers}, section)
    probe = _probe(name, shape.probe, request, section.at("probe"))
    far_side = _far_side(shape.url, section.at("url"))
    if far_side is None:
        return None
    scheme = far_side.partition(":")[0]
    if scheme in _HTTP:
        _check_request(shape.url, None, request, section.at("url"))
    else:
        _check_other_scheme(scheme, shape, catalog, section)
    return Connection(
        name=name,
        revision=derived_id("connection", name, json.dumps(entry, sort_keys=True), config),
        far_side=far_side,
        config=config,
        per_second=float(shape.rate_limit.per_second) if shape.rate_limit else None,
        concurrency=shape.concurrency,
        probe=probe,
        max_hold_seconds=float(shape.max_hold_seconds),
    )


def _far_side(url: str, section: Section) -> str | None:
    """No message quotes the URL, which may hold a password."""
    if not check_only_secrets(url, section):
        return None
    one, other = (origin_of(with_stand_ins(url, stand_in)) for stand_in in "12")
    if one is not None and one == other:
        return one
    if one != other or url.lstrip().startswith("${{"):
        hint = "they name the far side in histories and alerts; a secret may stand in the path or in `auth`"
        section.error("the scheme, host and port of `url` must be written out", hint)
    else:
        section.error("`url` must have a scheme, a host and, if any, a valid port", f"as in {_EXAMPLE_URL}")
    return None


def _check_credentials(settings: dict[str, Any], request: NodeType, section: Section) -> None:
    try:
        request.validate(settings)
    except ValidationError as error:
        report_faults(error, request.config, settings, section, evaluated=True)


def _check_request(url: str, path: str | None, request: NodeType, section: Section) -> None:
    """Whether a request for that path could be sent on a connection to that URL."""
    assert request.on_connection is not None
    try:
        request.on_connection({"url": path and with_stand_ins(path, "x")}, {"url": with_stand_ins(url, "x")})
    except NodeError as error:
        section.error("`probe` must stay below the connection's URL" if path else error.message)


def _check_other_scheme(scheme: str, shape: ConnectionShape, catalog: Catalog, section: Section) -> None:
    """A user's own node may speak any protocol, and make its own use of `auth` and `headers`."""
    if shape.probe is not None:
        section.at("probe").error("a `probe` is a GET, so `url` must begin with http:// or https://")
    if scheme == "kafka":
        _check_cluster(shape.url, section.at("url"))
    own_nodes = (catalog.get(slug) for slug in catalog.slugs() if not is_built_in(slug))
    if any(node and node.on_connection for node in own_nodes):
        return
    if scheme not in _LOGIN_ONLY:
        schemes = (*_HTTP, *_LOGIN_ONLY)
        hint = "file nodes take none" if scheme in ("sftp", "s3") else suggest(scheme, schemes, "schemes")
        section.at("url").error(f"no installed node can use a connection to {scheme}://", hint)
        return
    if shape.headers:
        section.at("headers").error(f"{scheme}:// has no `headers`")
    if isinstance(shape.auth, dict) and shape.auth.keys() & {"bearer", "oauth2"}:
        section.at("auth").error(f"{scheme}:// takes only `auth.basic`, a user name and a password")


def _check_cluster(url: str, section: Section) -> None:
    from ..nodes.builtin.kafka_urls import options_of  # slow to import

    try:
        options_of(with_stand_ins(url, "x"))
    except NodeError as error:
        section.error(error.message)


def _probe(name: str, path: str | None, request: NodeType, section: Section) -> Action | None:
    if path is None:
        return None
    if fault := path_fault(path):
        section.error(f"`probe` {fault}", "as in /health")
    elif check_only_secrets(path, section):
        _check_request(ANY_CONNECTION["url"], path, request, section)
    return Action(
        request.slug,
        as_json({"url": path}),
        retry=Retry(max_attempts=1),
        timeout_seconds=_PROBE_TIMEOUT_SECONDS,
        version=request.version,
        connection=name,
    )
