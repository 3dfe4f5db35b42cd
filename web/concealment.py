"""Finding the secrets that this process knows in text that comes from elsewhere."""

from collections.abc import Mapping

from ..client.settings import Settings
from ..nodes.concealment import UNIVERSAL_FROM
from ..nodes.scrubber import Scrubber
from ..nodes.secrets import Secrets


class Concealment:
    def __init__(self, settings: Settings) -> None:
        self._secrets = Secrets(settings.secrets_folder)
        self._survey: Mapping[str, str] | None = None
        self._scrubbers: dict[tuple[str, ...], Scrubber] = {}

    def scrubber(self, *also: str) -> Scrubber:
        """For `also` and for the workflows' secrets, less those so short that they may be ordinary data."""
        if (survey := self._secrets.survey()) is not self._survey:
            self._survey, self._scrubbers = survey, {}
        if (scrubber := self._scrubbers.get(also)) is None:
            distinct = [each for each in survey.values() if len(each) >= UNIVERSAL_FROM]
            scrubber = self._scrubbers[also] = Scrubber([*distinct, *also])
        return scrubber
