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
from ..nodes.catalog import Catalog
from ..triggers.keys import name_fault
from .problems import DefinitionError, Problem, Report, Section
from .references import check_only_secrets
from .shapes import ConnectionShape, ConnectionsShape
from .validation import read_shape, report_faults
from .written import as_json, path_fault, with_stand_ins

# One event holds all connections, when their stream is summarized.
_SIZE_LIMIT_BYTES = 8 * 1024
_PROBE_NODE = "http-request"
_PROBE_TIMEOUT_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class CompiledConnections:
    connections: tuple[Connection, ...]
    warnings: tuple[Problem, ...]


def compile_connections(data: dict[str, Any], catalog: Catalog, report: Report) -> CompiledConnections:
    shape = read_shape(ConnectionsShape, data, Section(report, (), "the file of connections"))
    entries = shape.connections if shape else {}
    connections = [
        _connection(
            name, entry, catalog, Section(report, ("connections", name), f"connection {quoted(name)}")
        )
        for name, entry in entries.items()
    ]
    if report.errors:
        raise DefinitionError(report.problems())
    return CompiledConnections(tuple(filter(None, connections)), report.problems())


def _connection(name: str, entry: Any, catalog: Catalog, section: Section) -> Connection | None:
    if fault := name_fault(name):
        section.error(f"its name {fault}")
    if not isinstance(entry, dict):
        section.error("must be a mapping with `url`", "as in {url: https://shop.example/api}")
        return None
    shape = read_shape(ConnectionShape, entry, section)
    if shape is None:
        return None
    settings = {key: entry[key] for key in ("url", "auth", "headers") if getattr(shape, key) is not None}
    errors_before = section.report.errors
    check_only_secrets({**settings, "probe": shape.probe}, section)
    far_side = _far_side(shape.url, section.at("url")) if section.report.errors == errors_before else None
    _check_credentials(settings, section)
    config, probe = as_json(settings, sort_keys=True), _probe(name, shape, far_side, catalog, section)
    if len(f"{config}{shape.probe or ''}".encode()) > _SIZE_LIMIT_BYTES:
        section.error("it is larger than the limit of 8 KB", "keep a long value in a secret")
    if far_side is None:
        return None
    per_second = float(shape.rate_limit.per_second) if shape.rate_limit else None
    revision = derived_id("connection", name, json.dumps(entry, sort_keys=True), config)
    limits = per_second, shape.concurrency
    return Connection(name, revision, far_side, config, *limits, probe, float(shape.max_hold_seconds))


def _far_side(url: str, section: Section) -> str | None:
    """No message quotes the URL, which may hold a password."""
    one, other = (origin_of(with_stand_ins(url, stand_in)) for stand_in in "12")
    if one is not None and one == other:
        return one
    if one != other or url.lstrip().startswith("${{"):
        hint = "they name the far side in histories and alerts; a secret may stand in the path or in `auth`"
        section.error("the scheme, host and port of `url` must be written out", hint)
    else:
        section.error("`url` must have a scheme and a host, and a port of 65535 at most", _URL_EXAMPLE)
    return None


_URL_EXAMPLE = "as in https://shop.example/api"


def _check_credentials(settings: dict[str, Any], section: Section) -> None:
    from ..nodes.builtin.http.config import RequestConfig  # slow to import

    try:
        RequestConfig.model_validate(settings)
    except ValidationError as error:
        report_faults(error, RequestConfig, settings, section, evaluated=True)


def _probe(
    name: str, shape: ConnectionShape, far_side: str | None, catalog: Catalog, section: Section
) -> Action | None:
    if shape.probe is None:
        return None
    if fault := path_fault(shape.probe):
        section.at("probe").error(f"`probe` {fault}", "as in /health")
    elif far_side and not far_side.startswith(("http://", "https://")):
        section.at("probe").error("a `probe` is a GET, so `url` must begin with http:// or https://")
    declared = catalog.get(_PROBE_NODE)
    assert declared is not None
    return Action(
        _PROBE_NODE,
        as_json({"url": shape.probe}),
        retry=Retry(max_attempts=1),
        timeout_seconds=_PROBE_TIMEOUT_SECONDS,
        version=declared.version,
        connection=name,
    )
