"""This package holds the chat platforms.

To add one, write its module or package, with `from_env() -> Chat`, and add its line here.

If it has an app definition to give out, a function `manifest` there becomes `threadsmith manifest NAME`.
"""

import os
import re
from importlib import import_module
from types import ModuleType

from core.errors import ConfigError

PLATFORMS = {
    "slack": ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "SLACK_SIGNING_SECRET"),
    "teams": ("TEAMS_APP_ID", "TEAMS_APP_PASSWORD", "TEAMS_TENANT_ID"),
}
"""The variables that switch each on. `.env` may set any variable that starts with its name."""


def configured() -> list[str]:
    return [name for name, variables in PLATFORMS.items() if any(map(os.environ.get, variables))]


def platform(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")


def https(url: str) -> str:
    """Check a manifest's `--url`."""
    if not re.fullmatch(r"https://[^\s/?#]+\S*", url):
        raise ConfigError("--url must be an https address, such as https://bot.example.com.")
    return url.rstrip("/")
