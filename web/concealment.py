"""Finding the secrets that this process knows in text that comes from elsewhere."""

from collections.abc import Mapping

from ..runtime.secrets.scrubber import Scrubber, worth_seeking
from ..service.secrets import secrets_of
from ..service.settings import Settings


class Concealment:
    def __init__(self, settings: Settings) -> None:
        self._secrets = secrets_of(settings)
        self._survey: Mapping[str, str] | None = None
        self._scrubbers: dict[tuple[str | None, tuple[str, ...]], Scrubber] = {}

    def scrubber(self, *also: str, name: str | None = None) -> Scrubber:
        """For the workflows' secrets, less those so short that they may be ordinary data, and for `also`.

        `name` is that of the secret in `also`, if it is one of the workflows'.
        """
        if (survey := self._secrets.survey()) is not self._survey:
            self._survey, self._scrubbers = survey, {}
        if (scrubber := self._scrubbers.get((name, also))) is None:
            named = worth_seeking(survey)
            named |= {name: also[0]} if name else {}
            scrubber = Scrubber(also, named, self._secrets.links).answering([name] if name else [])
            self._scrubbers[name, also] = scrubber
        return scrubber
