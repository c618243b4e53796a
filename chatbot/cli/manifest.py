"""The `manifest` command gives the app definitions that chat platforms ask for."""

from pathlib import Path

import typer

from chatbot.environment import read_env
from chatbot.platforms import PLATFORMS, platform

manifest = typer.Typer(callback=lambda: read_env(Path(".env")))
for name in PLATFORMS:
    command = getattr(platform(name), "manifest", None)
    if command:
        manifest.command(name)(command)
