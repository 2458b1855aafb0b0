"""JSON logging, and the masking of unexpected errors."""

import json
import logging
import re
import secrets
from datetime import UTC, datetime

from rollproof.core.errors import ErrorCode, Refusal

log = logging.getLogger("rollproof")

# Nothing logs a seed on purpose, but another library's error may quote what it was sent.
_SEED_OR_HASH = re.compile("[0-9a-f]{64}")


class JsonFormatter(logging.Formatter):
    """Formats a log record as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        """Return `record` as JSON, with anything that looks like a seed or a hash redacted."""
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "details", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return _SEED_OR_HASH.sub("[hidden]", json.dumps(line))


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
}


def mask_unexpected_error(error: BaseException) -> Refusal:
    """Log `error` in full, and return a `Refusal` that has only a reference to that line."""
    reference = secrets.token_hex(6)
    log.error("Unexpected error", exc_info=error, extra={"details": {"reference": reference}})
    return Refusal(
        ErrorCode.INTERNAL_ERROR,
        f"The server failed. Its log has the details under the reference {reference}.",
    )
