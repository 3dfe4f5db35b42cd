"""The far side puts a secret in some of its answers, and never the text of a mask."""

from mulligan.core import events as e
from mulligan.core.values import MASK
from mulligan.nodes.jsontext import encode
from mulligan.runtime.secrets.keyring import Keyring
from mulligan.runtime.secrets.masks import Report, restored
from mulligan.runtime.secrets.scrubber import Scrubber
from mulligan.runtime.values.data import read
from mulligan.runtime.values.reader import Reader
from tests.simulation.far_side import SECRET, secrets


def no_secret_is_stored(simulation):
    for entry in simulation.replay.entries:
        if SECRET.encode() in entry.data:
            yield f"event {entry.event.seq} of {entry.event.stream} holds the secret"
    for key, content in simulation.payloads.durable.contents.items():
        if SECRET.encode() in content:
            yield f"the payload {key} holds the secret"


def _less_reports(data):
    """A copy of a failure keeps its masks, but its input must open for a step that names it."""
    if isinstance(data, Report):
        return _less_reports(restored(data, data.notes, _unseal(), [("input",)])["input"])
    if isinstance(data, dict):
        return {name: _less_reports(part) for name, part in data.items()}
    return list(map(_less_reports, data)) if isinstance(data, list) else data


def _unseal():
    return Keyring(secrets(), Scrubber()).unseal


def every_mask_can_be_opened(simulation):
    reader = Reader(simulation.payloads.durable)
    reader.unseal = _unseal()
    for entry in () if simulation.replay.missing_values else simulation.replay.of(e.AttemptStarted):
        if MASK.encode() in encode(_less_reports(read(entry.body.input, reader))):
            yield f"event {entry.event.seq} of {entry.event.stream} starts from a mask that has lost its note"
