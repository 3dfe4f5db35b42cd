"""What a config must not hold when it reaches its node: a mask to act on, or another's credential."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from ..core.attempts import Task
from ..core.values import MASK
from ..expressions.template import compile_template
from ..nodes.interface import NodeError, NodeType
from .attempt import Attempt
from .secrets.masks import leaves, notes_of
from .values.rowsets import RowSet


def refuse_masked_settings(declared: NodeType, shown: Mapping[str, Any]) -> None:
    """A node hands on a mask in data, but would act on one in a setting. A failure's code only reports."""
    for name, field in declared.config.model_fields.items():
        setting = field.alias or name
        if field.annotation is not Any and setting != "code" and notes_of(shown.get(setting)):
            message = f"{setting}: this setting is recorded, so it cannot come from a secret"
            raise NodeError("data", "SECRET_IN_SETTING", message)


def hand_over(attempt: Attempt, config: Mapping[str, Any]) -> None:
    """Before a config leaves the history for a node that may send it anywhere."""
    keyring, own = attempt.keyring, attempt.node_config.secrets
    if connection := attempt.task.connection:
        own |= compile_template(connection.config).secrets
    keyring.refuse_echoes(config, own)
    for leaf in leaves(config, names=False) if attempt.reader.gave_rows else ():
        for row in leaf if isinstance(leaf, RowSet) and leaf.has_masks else ():
            keyring.refuse_echoes(row, own)
    if not attempt.task.masks_noted:
        _refuse_unnoted_masks(attempt.task, config)
    if own:
        keyring.scrubber = keyring.scrubber.answering(own)


def _refuse_unnoted_masks(task: Task, config: Mapping[str, Any]) -> None:
    """What they stood for is lost. An error route only reports, and a config may spell the word itself."""
    if task.error is None and MASK not in task.action.config:
        for setting in (name for name, part in config.items() if _spells_mask(part)):
            message = (
                f"{setting} holds {MASK}, and release 0.1.0, which began this run, did not keep what that "
                "stands for; correct the value, or resume from the step that gave it"
            )
            raise NodeError("data", "SECRET_NOT_KEPT", message)


def _spells_mask(data: Any) -> bool:
    return any(
        any(map(_spells_mask, leaf)) if isinstance(leaf, RowSet) else MASK in unquote(str(leaf))
        for leaf in leaves(data, names=True)
    )
