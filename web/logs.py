"""The service's own log, on standard error: for people on a terminal, and otherwise a JSON object a line."""

import logging
import re
import sys
from collections.abc import Callable, Iterable

import structlog
from structlog.typing import Processor

from ..core.values import MASK
from ..runtime.secrets.links import TOKEN_START
from ..service.settings import Settings, Token
from .concealment import Concealment

# Also one that is cut short or in capitals. The scrubber would need the key, whose store may be down.
_LINK = re.compile(TOKEN_START + "[a-z2-7]+", re.IGNORECASE)


class _Formatter(structlog.stdlib.ProcessorFormatter):
    conceal: Callable[[str], str]

    def format(self, record: logging.LogRecord) -> str:
        return self.conceal(super().format(record))


def configure_logs(as_json: bool, settings: Settings, tokens: Iterable[Token]) -> None:
    """Secrets, tokens and links are masked in every line, those of libraries and of users' nodes too."""
    concealment = Concealment(settings)
    own = [*(token.secret for token in tokens), settings.kafka_password or ""]
    facts: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("iso", key="at" if as_json else "timestamp"),
        # A plain traceback: the richer kinds show local variables.
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*facts, _Formatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    )
    for_people = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    formatter = _Formatter(
        processor=structlog.processors.JSONRenderer() if as_json else for_people,
        foreign_pre_chain=[structlog.stdlib.add_logger_name, *facts],
    )
    formatter.conceal = lambda line: concealment.scrubber(*own).text(_LINK.sub(MASK, line))
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("mulligan").setLevel(logging.INFO)
    # It reports each try to reach a broker, many times a second. What comes of that is reported once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
