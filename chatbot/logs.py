"""This module writes logs with no secret in them, as plain lines for a terminal or as JSON lines for a collector."""

import json
import logging
import sys
from datetime import UTC, datetime

from core.redaction import redact

# What the words of a job's key are.
_KEY_PARTS = {
    **dict.fromkeys(("turn", "urgent", "post"), ("thread",)),
    "run": ("run",),
    "report-to-thread": ("run", "thread"),
    "report-to-ticket": ("run", "ticket"),
}


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class Structured(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from core.store.write_priority import current_work  # slow to import, and most commands have no need of it

        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"time": time, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        work = current_work.get()
        if work:
            job, key = work
            parts = _KEY_PARTS.get(job, ("key",))
            fields |= {"job": job} | dict(zip(parts, key.split(" ", len(parts) - 1), strict=False))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        # Before the escaping, which would disguise a secret that holds a quote or a line break.
        return json.dumps({name: redact(value) for name, value in fields.items()})


def log_to_stderr(level: int, *, as_json: bool = False) -> None:
    """Set up logging. Libraries speak only of warnings: at lower levels they print whole requests."""
    handler = logging.StreamHandler(sys.stderr)
    if as_json:
        handler.setFormatter(Structured())
    else:
        handler.setFormatter(_Plain("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(as_json)
    for package in ("agent", "chatbot", "core", "pipelines", "sandbox", "trackers"):
        logging.getLogger(package).setLevel(level)
