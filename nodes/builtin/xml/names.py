"""How a workflow names elements, and how rows do."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..tables.markup import split_name

_STEP = r"(?:[^\W\d][\w.-]*:)?[^\W\d][\w.-]*"


def element_path(text: str) -> str:
    text = text.removeprefix("//")
    if not re.fullmatch(rf"/?{_STEP}(/{_STEP})*", text):
        raise ValueError(
            "give an element's name, such as product, or names with slashes, such as offers/offer"
        )
    return text


def matches(wanted: str, path: Sequence[str]) -> bool:
    """Whether the path ends as wanted. A prefix counts only where one is wanted."""
    steps = wanted.lstrip("/").split("/")
    if len(steps) > len(path) or (wanted.startswith("/") and len(steps) < len(path)):
        return False
    ending = map(split_name, path[-len(steps) :])
    return all(
        step in (local, f"{prefix}:{local}") for step, (_, local, prefix) in zip(steps, ending, strict=True)
    )


def keys_for(names: Iterable[str]) -> dict[str, str]:
    """Siblings' keys: the local name, unless two namespaces share it; then the prefix tells them apart."""
    parts = {name: split_name(name) for name in names}
    prefixes: dict[tuple[str, str], str] = {}
    for namespace, local, prefix in parts.values():
        prefixes.setdefault((namespace, local), prefix)
    uses = Counter(local for _, local in prefixes)
    prefixed_uses = Counter((prefix, local) for (_, local), prefix in prefixes.items())

    def key(namespace: str, local: str) -> str:
        prefix = prefixes[namespace, local]
        if uses[local] == 1 or not namespace:
            return local
        if prefixed_uses[prefix, local] > 1:
            return f"{{{namespace}}}{local}"
        return f"{prefix}:{local}" if prefix else local

    return {name: key(namespace, local) for name, (namespace, local, _) in parts.items()}
