"""The commands for writing workflow files. They need no store and no service."""

import os
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument

from ..nodes.catalog import Catalog, load_catalog
from ..nodes.compiler import DefinitionError, Problem, compile_file, workflow_schema
from ..nodes.reference import describe_catalog, describe_node
from .exits import Exit
from .options import AsJson
from .tables import Row, print_all, print_fields
from .terminal import json_text, out, print_json


def validate(
    files: Annotated[list[str], Argument(metavar="FILE", help="Workflow files.")], as_json: AsJson = False
) -> None:
    """Report every error and doubtful setting, with its line. Only an error gives the exit status 2."""
    catalog, status = _catalog(), Exit.SUCCEEDED
    for file in files:
        plan = None
        try:
            compiled = compile_file(file, catalog)
            plan, problems = compiled.plan, compiled.warnings
        except DefinitionError as error:
            problems, status = error.problems, Exit.REFUSED
        if as_json:
            names = {"workflow": plan and plan.workflow, "revision": plan and plan.revision}
            print_json({"file": file, "valid": bool(plan), **names, "problems": list(map(asdict, problems))})
            continue
        for problem in problems:
            _print_problem(problem)
        if plan:
            out.line(f"{file}: ", ("valid", "green"), f" ({plan.workflow}, revision {plan.revision})")
    sys.exit(status)


def nodes(
    slug: Annotated[str | None, Argument(metavar="SLUG", help="The node to describe.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the installed nodes, or describe one with its config."""
    if slug is None:
        print_all(describe_catalog(_catalog()), as_json, ("slug", "does"), _node_row, "No nodes.")
    elif as_json:
        print_json(describe_node(_catalog(), slug))
    else:
        _print_node(describe_node(_catalog(), slug))


def schema(as_json: AsJson = False) -> None:
    """Print the JSON Schema of a workflow file, users' own nodes included, for an editor to check against."""
    out.write(json_text(workflow_schema(_catalog()), indent=None if as_json else 2) + "\n")


def _catalog() -> Catalog:
    # A user's module may print as it is imported.
    with redirect_stdout(sys.stderr):
        return load_catalog(os.environ.get("MULLIGAN_NODES", ""))


def _print_problem(problem: Problem) -> None:
    where = problem.file if problem.line is None else f"{problem.file}:{problem.line}"
    severity = (f"{problem.severity}: ", "bold red" if problem.severity == "error" else "yellow")
    hint = f" ({problem.suggestion})" if problem.suggestion else ""
    out.line((f"{where}: ", "bold"), severity, problem.message, (hint, "cyan"))


def _node_row(node: dict[str, Any]) -> Row:
    return (node["slug"], "cyan"), node["summary"]


def _print_node(node: dict[str, Any]) -> None:
    ports = [*node["ports"], *(["those that its config names"] if node["portsFromConfig"] else [])]
    repeats = {None: "that depends on the config", True: "yes", False: "no, it runs once"}
    print_fields(
        [
            ("Node", (f"{node['slug']}, version {node['version']}", "cyan")),
            ("Does", [line for line in node["description"].splitlines() if line]),
            ("Ports", ", ".join(ports) or "none"),
            ("Timeout", f"{node['timeoutSeconds']:g} s"),
            ("Safe to repeat", repeats[node["repeatable"]]),
            ("Idempotency key", "passed on" if node["idempotencyKey"] else "not taken"),
        ]
    )
    for key in node["config"]:
        default = "" if key["default"] is None else f"; by default {json_text(key['default'])}"
        facts = f"  {key['type']}{'; required' if key['required'] else default}"
        meaning = [["    ", key["description"]]] if key["description"] else []
        out.lines([[], [(key["key"], "cyan"), (facts, "dim")], *meaning])
