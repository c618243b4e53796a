"""Reads the definition of the Slack app that ships with the package."""

from importlib.resources import files
from typing import Any

import yaml


def app_definition() -> Any:
    return yaml.safe_load((files("manifests") / "slack.yaml").read_bytes())
