"""A figure is worth nothing unless the work behind it was done."""


class BenchmarkError(Exception):
    """The work was not done, or not done rightly."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchmarkError(f"{what}: expected {wanted!r}, found {str(found)[:500]}")
