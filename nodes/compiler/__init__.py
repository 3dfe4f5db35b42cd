"""Reads a workflow file, checks it, and makes its plan."""

from .problems import DefinitionError, Problem
from .schema import workflow_schema
from .workflow import Compiled, compile_file, compile_source, read_source

__all__ = [
    "Compiled",
    "DefinitionError",
    "Problem",
    "compile_file",
    "compile_source",
    "read_source",
    "workflow_schema",
]
