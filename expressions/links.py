"""`signal_url('NAME')` is read as a secret, so that all which guards those guards it too."""

_PREFIX = "link to "


def secret_for(signal: str) -> str:
    return _PREFIX + signal


def linked_signal(secret: str) -> str | None:
    return secret.removeprefix(_PREFIX) if secret.startswith(_PREFIX) else None
