"""An edit of a value that is shown with masks."""

import pytest

from mulligan.core.errors import RefusedError
from mulligan.core.values import MASK, Inline, literal, unnoted
from mulligan.log.payloads import MemoryPayloads
from mulligan.nodes import NodeError
from mulligan.operations.arguments import inputs
from mulligan.operations.arguments.masks import keep_masks
from mulligan.runtime.secrets.keyring import Keyring
from mulligan.runtime.secrets.scrubber import Scrubber
from mulligan.runtime.secrets.sources import PREFIX, Secrets
from mulligan.runtime.values.data import read
from mulligan.runtime.values.reader import Reader
from tests.support.nodes import pack

SECRETS = {"A": "warehouse", "B": "shipping", "PIN": "12345678"}


async def edited(before, edit, beside=None):
    """What a step gets of the edit."""
    payloads, scrubber = MemoryPayloads(), Scrubber(named=SECRETS)
    shown = [pack(scrubber.data(data), "run", payloads) for data in (before, beside)]
    value = await keep_masks(inputs.taken(edit, "the input"), *shown, payloads=payloads)
    reader = Reader(payloads)
    secrets = Secrets(environment={PREFIX + name: secret for name, secret in SECRETS.items()})
    reader.unseal = Keyring(secrets, Scrubber()).unseal
    return read(await inputs.stored(value, "run", payloads), reader)


@pytest.mark.parametrize(
    ("before", "edit", "true"),
    [
        ({"a": "warehouse", "b": "shipping", "n": 1}, {"n": 2, "b": MASK, "a": MASK}, None),
        ({"a": "warehouse", "b": MASK, "n": 1}, {"a": MASK, "b": MASK, "n": 2}, None),
        ({"pin": 12345678, "n": 1}, {"pin": MASK, "n": 2}, None),
        ({"warehouse": 1, "shipping": 1, "n": 1}, {MASK: 1, MASK + "'": 1, "n": 2}, None),
        ({"a": "warehouse", "pad": "." * 70_000, "n": 1}, {"a": MASK, "pad": "." * 70_000, "n": 2}, None),
        (["warehouse 2", "shipping 2"], [f"old {MASK} 3", "post"], ["old warehouse 3", "post"]),
        ({"a": "warehouse 2"}, {"b": [f"{MASK} 2"]}, {"b": ["warehouse 2"]}),
        ([[1, "warehouse"], [2, "shipping"]], [[2, MASK]], [[2, "shipping"]]),
        ([[1, "warehouse"], [2, "shipping"]], [[2, MASK], [1, MASK]], [[2, "shipping"], [1, "warehouse"]]),
        ({"a": "plain"}, {"a": MASK}, {"a": MASK}),
    ],
)
async def test_the_masks_that_are_left_keep_their_meaning(before, edit, true):
    assert await edited(before, edit) == (true or before | {"n": 2})


async def test_a_mask_may_be_copied_from_a_value_beside_it():
    assert await edited(None, {"at": f"{MASK} 2"}, beside=["warehouse 2"]) == {"at": "warehouse 2"}


@pytest.mark.parametrize(
    ("before", "edit"),
    [
        ({"a": ["warehouse", "shipping"]}, {"a": [MASK]}),
        ({"a": "warehouse shipping"}, {"a": f"{MASK}!"}),
        ({"b": "warehouse 2"}, {"a": f"{MASK} 3"}),
    ],
)
async def test_a_mask_that_could_be_several_things_is_refused(before, edit):
    with pytest.raises(RefusedError, match=r"Cannot tell what \[secret\] stands for in a"):
        await edited(before, edit)


async def test_an_edit_without_masks_is_taken_as_it_is():
    edit = Inline('{"a":1}')
    assert await keep_masks(edit, None, payloads=MemoryPayloads()) is edit


async def test_a_mask_of_format_version_1_that_is_left_in_an_edit_does_not_become_text():
    payloads, before = MemoryPayloads(), unnoted(literal({"site": f"{MASK} 2", "n": 1}))
    edit = await keep_masks(literal({"site": f"{MASK} 2", "n": 2}), before, payloads=payloads)
    reader = Reader(payloads)
    reader.unseal = Keyring(Secrets(environment={}), Scrubber()).unseal
    with pytest.raises(NodeError, match="site was masked for a secret that release"):
        read(edit, reader)
