"""Failures that a person gets to read. Each message says what failed, why, and what to do."""


class ThreadsmithError(Exception):
    """A failure whose message is shown as it is, with no traceback."""


class ConfigError(ThreadsmithError):
    """The configuration, the environment or the command line is wrong."""


class Refused(ThreadsmithError):
    """The request was turned down. Nothing happened, and repeating it will not help."""


class NotFound(Refused):
    """The thing asked for does not exist, or our credentials cannot see it."""


class Unavailable(ThreadsmithError):
    """The service did not take the request. Nothing happened, and it may work later."""

    may_end_by_itself = True

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unclear(Unavailable):
    """The request may or may not have taken effect: a 5xx, a timeout, a dropped connection."""


class Overloaded(Unclear):
    """A 503: the service says that it did not take the request, though a proxy can be wrong about that."""
