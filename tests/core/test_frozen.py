import copy
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, fields, replace
from pathlib import Path

import pytest

from mulligan.core import events
from mulligan.core.commands import COMMAND_TYPES, Fire
from mulligan.core.events import EVENT_TYPES, Event
from mulligan.schemas.samples import sample


@pytest.mark.parametrize("kind", [*EVENT_TYPES.values(), *COMMAND_TYPES.values()])
def test_events_and_commands_are_values_of_their_own_class(kind):
    made = sample(kind)
    made = made.body if isinstance(made, Event) else made
    assert type(made) is kind
    assert replace(made) == copy.copy(made) == pickle.loads(pickle.dumps(made)) == made


@pytest.mark.parametrize("kind", COMMAND_TYPES.values())
def test_a_command_cannot_be_changed(kind):
    with pytest.raises(FrozenInstanceError):
        setattr(sample(kind), fields(kind)[0].name, None)


def test_code_that_changes_an_event_fails_the_type_check(tmp_path):
    kinds = [kind for kind in (Event, *EVENT_TYPES.values()) if fields(kind)]
    lines = ["from core import events"] + [
        f"def change_{kind.__name__}(it: events.{kind.__name__}) -> None: it.{field} = it.{field}"
        for kind in kinds
        for field in [fields(kind)[-1].name]
    ]
    (tmp_path / "core").symlink_to(Path(events.__file__).parents[1])
    command = [sys.executable, "-m", "mypy", "-c", "\n".join(lines)]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert output.count("is read-only") == len(kinds), output


def test_a_command_keeps_its_defaults_and_takes_only_keywords():
    assert Fire(id="a", workflow="b", run="c").vars == "{}"
    with pytest.raises(TypeError, match="positional"):
        Fire("b", "a", None, None, "c")
