"""This module reads `.env`.

It is often a repository's own, written for another program, so we take only what is ours.
"""

import io
import logging
import os
import re
from pathlib import Path

from dotenv import dotenv_values

from agent.models.clouds import ADDRESS_VARIABLES
from chatbot.platforms import PLATFORMS
from core.encoding import decode
from core.errors import ConfigError
from core.redaction import keep_secret
from trackers.providers import PROVIDERS

_SERVICES = ("anthropic", "openai", *PLATFORMS)
_OURS = tuple(f"{name.upper()}_" for name in ("threadsmith", *_SERVICES, *PROVIDERS))
_ADDRESS = re.compile(rf"({'|'.join(_SERVICES).upper()})_\w+_URL")
_SECRET = re.compile(r"\w*(TOKEN|SECRET|PASSWORD|API_KEY|PRIVATE_KEY)")

log = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    """Return a settings file's text. One that is not UTF-8 is read with a warning that names its encoding."""
    try:
        decoded = decode(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check its path and permissions.") from None
    if decoded.fault:
        raise ConfigError(f"{path} {decoded.fault}")
    if decoded.note:
        log.warning("%s is %s. If that is wrong, save it as UTF-8.", path, decoded.note)
    return re.sub(r"\r\n?", "\n", decoded.text)


def read_env(path: Path) -> dict[str, str]:
    """Add the file's variables that are ours to the environment, which comes first. Returns all of both."""
    outside = {name: value for name, value in os.environ.items() if value}
    text = read_text(path) if path.is_file() or path.is_fifo() else ""
    written = {name: value for name, value in dotenv_values(stream=io.StringIO(text)).items() if value}
    # The machine's cloud sign-in is in no variable that we could compare, so only the machine may say where it goes.
    written = {name: value for name, value in written.items() if name not in ADDRESS_VARIABLES}
    for address in filter(None, map(_ADDRESS.fullmatch, written.keys() - outside.keys())):
        for name, value in outside.items():
            if name.startswith(address[1]) and _SECRET.fullmatch(name) and written.get(name) != value:
                raise ConfigError(
                    f"{name} from the environment would go to the {address[0]} in {path}. Set both in one place."
                )
    os.environ.update({name: value for name, value in (written | outside).items() if name.startswith(_OURS)})
    return written | outside


def use(name: str, value: str) -> str:
    """Return a variable's value, from now on redacted if its name says that it is secret."""
    if _SECRET.fullmatch(name):
        return keep_secret(value)
    return value
