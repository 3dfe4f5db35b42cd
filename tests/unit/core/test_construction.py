import copy
import pickle
from dataclasses import FrozenInstanceError, fields, replace

import pytest

from mulligan.core.commands import COMMAND_TYPES, Fire
from mulligan.core.events import EVENT_TYPES, Event
from mulligan.schemas.samples import sample


@pytest.mark.parametrize("kind", [*EVENT_TYPES.values(), *COMMAND_TYPES.values()])
def test_events_and_commands_are_frozen_instances_of_their_own_class(kind):
    made = sample(kind)
    made = made.body if isinstance(made, Event) else made
    assert type(made) is kind
    with pytest.raises(FrozenInstanceError):
        setattr(made, fields(kind)[0].name, None)
    assert replace(made) == copy.copy(made) == pickle.loads(pickle.dumps(made)) == made


def test_a_command_keeps_its_defaults_and_takes_only_keywords():
    assert Fire(id="a", workflow="b", run="c").vars == "{}"
    with pytest.raises(TypeError, match="positional"):
        Fire("b", "a", None, None, "c")
