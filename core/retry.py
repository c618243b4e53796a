"""How we call an outside service: what its failures mean, and how long we keep trying."""

import random
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, stop_before_delay

from core.errors import NotFound, Overloaded, Refused, ThreadsmithError, Unavailable, Unclear
from core.redaction import redact

T = TypeVar("T")

TIMEOUT_SECONDS = 30
PATIENCE_SECONDS = 120
ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 0.5
OUTAGE_SECONDS = 3600
"""How long a turn, a filing or a run waits for a service to come back."""
_LONGEST_ASKED_PAUSE_SECONDS = 300  # well inside a job's deadline


def error_for_status(
    service: str, status: int, detail: str, headers: Mapping[str, str] | None = None, *, credentials: str = "its token"
) -> ThreadsmithError:
    """Return the error for an HTTP status. `credentials` names the setting to check after a 401, 403 or 404."""
    said = f"{service} answered {status}: {redact(' '.join(detail.split()))[:400].rstrip('.')}."
    wait = next((value for name, value in (headers or {}).items() if name.lower() == "retry-after"), "")
    retry_after = float(wait) if wait.replace(".", "", 1).isdecimal() else None
    if status == 429 or (status == 403 and retry_after is not None):
        return Unavailable(f"{said} That is a rate limit; try again later.", retry_after)
    if status == 503:
        return Overloaded(f"{said} Try again later.", retry_after)
    if status >= 500 or status == 408:
        return Unclear(f"{said} Try again later.", retry_after)
    if status in (401, 403):
        return Refused(f"{said} Check {credentials} and its permissions.")
    if status in (404, 410):
        return NotFound(f"{said} Check the name, and that {credentials} gives access to it.")
    return Refused(said)


def backoff(failures: int) -> float:
    """Return a pause that doubles up to about half a minute, with jitter so that retries are spread out."""
    return FIRST_PAUSE_SECONDS * 2.0 ** min(failures, 6) * random.uniform(0.75, 1.25)


class Outage:
    """Paces work that is started afresh while a service is away, once `with_retries` has given up on a call."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._failures = 0

    def is_worth_waiting(self, error: BaseException) -> bool:
        if not (isinstance(error, Unavailable) and error.may_end_by_itself):
            return False
        waited = 0 if self._began is None else time.monotonic() - self._began
        return waited + (error.retry_after or 0) < OUTAGE_SECONDS

    @property
    def has_begun(self) -> bool:
        return self._began is not None

    def pause_after(self, error: Unavailable) -> float:
        """Count a failure, and return the seconds until the next attempt."""
        if self._began is None:
            self._began = time.monotonic()
        self._failures += 1
        return backoff(self._failures + 2) + min(error.retry_after or 0, _LONGEST_ASKED_PAUSE_SECONDS)

    def end(self) -> None:
        self._began = None
        self._failures = 0


def waiting_notice(error: Unavailable) -> str:
    """Return what people are told when work begins to wait."""
    cause = redact(str(error)).removesuffix(" Try again later.")
    return f"Waiting for a service to come back. {cause} I keep trying for up to {OUTAGE_SECONDS / 60:.0f} minutes."


async def with_retries(call: Callable[[], Awaitable[T]], *, repeatable: bool = True) -> T:
    """Call, waiting out rate limits and brief outages.

    A call that would create something twice is not `repeatable`: its unclear failures go to the caller.
    """

    def worth_retrying(error: BaseException) -> bool:
        return isinstance(error, Unavailable) and (repeatable or not isinstance(error, Unclear))

    def pause(state: RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
        return backoff(state.attempt_number - 1) if asked is None else float(asked)

    async def attempt() -> T:
        return await call()

    stop = stop_after_attempt(ATTEMPTS) | stop_before_delay(PATIENCE_SECONDS)
    return await AsyncRetrying(retry=retry_if_exception(worth_retrying), wait=pause, stop=stop, reraise=True)(attempt)
