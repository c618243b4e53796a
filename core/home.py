"""Where data and caches live."""

import getpass
import os
from pathlib import Path

from platformdirs import user_data_path

from core.errors import ConfigError


def home() -> Path:
    """Return `THREADSMITH_HOME`, or the platform's data folder. It holds private code, so only its owner can enter."""
    path = Path(os.environ.get("THREADSMITH_HOME") or user_data_path("threadsmith")).expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot use {path}: {error.strerror}. Set THREADSMITH_HOME to a writable folder.") from None
    return path


def login() -> str:
    """Return the name of whoever runs this process."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "operator"
