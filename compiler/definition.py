"""A definition is a workflow or a file of connections. Its keys tell which."""

from os import PathLike

from ..nodes.catalog import Catalog
from .connections import CompiledConnections, compile_connections
from .problems import Report
from .source import defines_connections, read_mapping, read_source
from .workflow import Compiled, compile_workflow


def compile_definition_file(path: str | PathLike[str], catalog: Catalog) -> Compiled | CompiledConnections:
    return compile_definition(read_source(path), str(path), catalog)


def compile_definition(text: str, filename: str, catalog: Catalog) -> Compiled | CompiledConnections:
    """Or a `DefinitionError`. Parsing is slow, so keep it off an event loop."""
    report = Report(filename)
    data = read_mapping(text, report)
    if defines_connections(data):
        return compile_connections(data, catalog, report)
    return compile_workflow(data, text, catalog, report)
