"""What a SQLSTATE means for a step."""

import asyncpg

from ....core.failure import Effect, Kind
from ...interface import NodeError

# By code, or else by class: appendix A of the Postgres manual.
_KINDS: dict[str, Kind] = {
    "08": "connection",
    "08P01": "config",  # protocol_violation
    "0A": "config",  # feature_not_supported
    "0L": "auth",  # invalid_grantor
    "21": "data",  # cardinality_violation
    "22": "data",  # data_exception
    "23": "data",  # integrity_constraint_violation
    "25": "config",  # invalid_transaction_state
    "25P03": "timeout",  # idle_in_transaction_session_timeout
    "25P04": "timeout",  # transaction_timeout
    "27": "data",  # triggered_data_change_violation
    "28": "auth",  # invalid_authorization_specification
    "2B": "config",  # dependent_objects_still_exist
    "3D": "config",  # invalid_catalog_name
    "3F": "config",  # invalid_schema_name
    "42": "config",  # syntax_error_or_access_rule_violation
    "42501": "auth",  # insufficient_privilege
    "44": "data",  # with_check_option_violation
    "54": "data",  # program_limit_exceeded
    "57014": "timeout",  # query_canceled, as by statement_timeout
    "57P": "connection",  # the server is stopping or starting
    "P0": "data",  # RAISE in a function
}
# A broken connection, no room for one, and a server that is stopping, has crashed or is starting.
_UNAVAILABLE = ("080", "53300", "57P01", "57P02", "57P03")
# What deferred constraints, their triggers and serializable transactions raise.
_REFUSALS_OF_A_COMMIT = ("0A", "21", "22", "23", "27", "2F", "40", "42", "44", "55P03", "P0")
_DETAILS = {
    "detail": "detail",
    "hint": "hint",
    "table": "table_name",
    "column": "column_name",
    "constraint": "constraint_name",
}


def database_failure(error: asyncpg.PostgresError, effect: Effect) -> NodeError:
    state = str(error.sqlstate)
    kind = _KINDS.get(state) or _KINDS.get(state[:3]) or _KINDS.get(state[:2], "server")
    # Without the detail, which names the row: failures are grouped by their message.
    message = f"Postgres: {error.args[0]}"
    if state == "25006":
        message += "; if the query is meant to write, state `readOnly: false`"
    details = {name: value for name, field in _DETAILS.items() if (value := getattr(error, field, None))}
    details, unavailable = {"sqlstate": state, **details}, state.startswith(_UNAVAILABLE)
    return NodeError(kind, f"SQL_{state}", message, effect=effect, details=details, unavailable=unavailable)


def proves_rollback(error: asyncpg.PostgresError) -> bool:
    """Whether, as the answer to a COMMIT, it is a refusal.

    A server that is going down may have committed, and so may one that a proxy has lost touch with.
    """
    state = str(error.sqlstate)
    return error.severity_en == "ERROR" and state.startswith(_REFUSALS_OF_A_COMMIT) and state != "40003"
