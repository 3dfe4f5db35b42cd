"""What may be recorded of an expression's result, if the expression has read a secret.

The expression is evaluated a second time, with masks in place of the secrets. Wherever the real result
differs from that decoy, it derives from a secret, and is masked.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from ...core.values import MASK
from ...nodes.jsontext import encode, to_text
from ..values.rowsets import RowSet
from .keyring import Keyring
from .masks import Mask, as_members, leaves, masked
from .scrubber import common_start
from .seals import seal


class Derivation:
    """`is_recorded` knows the texts and numbers that the history shows anyway.

    With it, a list that was sorted or filtered by a masked field stays readable. Without it, a result of
    another shape than its decoy is masked whole.
    """

    def __init__(self, keyring: Keyring, is_recorded: Callable[[Any], bool] | None) -> None:
        self._keyring = keyring
        self._scrubber = keyring.scrubber
        self._key = tuple(sorted(keyring.used.items()))
        self._is_recorded = is_recorded

    def shown(self, real: Any, decoy: Any = None) -> Any:
        if real is None or isinstance(real, bool | RowSet) or real == decoy:
            return real
        if decoy == MASK and isinstance(real, dict | list):
            return self._whole(real)
        if isinstance(real, dict):
            return self._object(real, decoy if isinstance(decoy, dict) else {})
        if isinstance(real, list):
            if isinstance(decoy, list) and len(real) == len(decoy):
                return list(map(self.shown, real, decoy))
            return list(map(self.shown, real)) if self._is_recorded else self._whole(real)
        scrubbed = self._scrubber.data(real)
        if isinstance(decoy, str) and scrubbed in (decoy, decoy.replace(quote(MASK), MASK)):
            return scrubbed
        if self._is_recorded and self._is_recorded(scrubbed):
            return scrubbed
        if not (isinstance(real, str) and isinstance(decoy, str)):
            return self._whole(real)
        start = _whole_words(real[: common_start(real, decoy)])
        end = len(real) - _whole_words(real[::-1][: common_start(real[start:][::-1], decoy[start:][::-1])])
        self._keyring.add_derived(real[start:end], self._key)
        return masked(real, [Mask(start, end, seal(to_text(real[start:end]), self._key))])

    def _object(self, real: dict[str, Any], decoy: dict[str, Any]) -> Any:
        if real.keys() == decoy.keys():
            return {name: self.shown(part, decoy[name]) for name, part in real.items()}
        if not self._is_recorded:
            return self._whole(real)
        twins = decoy.items() if len(decoy) == len(real) else [(None, None)] * len(real)
        return as_members(
            (self.shown(name, twin_name), self.shown(part, twin))
            for (name, part), (twin_name, twin) in zip(real.items(), twins, strict=True)
        )

    def _whole(self, real: Any) -> str:
        for leaf in leaves(real, names=False):
            if isinstance(leaf, str | int | float) and not isinstance(leaf, bool):
                self._keyring.add_derived(str(leaf), self._key)
        return masked("", [Mask(0, 0, seal(encode(real).decode(), self._key))])


def _whole_words(text: str) -> int:
    """The length up to the last separator: what two encoded values share beyond it is part of them."""
    return max(map(text.rfind, " :?&@\n\"'")) + 1
