"""This package reaches Microsoft Teams, through the Bot Framework."""

import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Annotated
from uuid import UUID
from zipfile import ZipFile

import typer

from chatbot.platforms import PLATFORMS, https
from chatbot.platforms.chat import Chat
from core.errors import ConfigError
from core.settings import secret_from_env


def from_env() -> Chat:
    from chatbot.platforms.teams.adapter import Teams  # the SDK is slow to import
    from chatbot.platforms.teams.microsoft import Cloud, Registration

    missing = [name for name in PLATFORMS["teams"] if not os.environ.get(name, "").strip()]
    if missing:
        raise ConfigError(f"Teams needs {' and '.join(missing)}. docs/teams.md says where to find each.")
    password = secret_from_env("TEAMS_APP_PASSWORD") or ""
    app = Registration(_guid("TEAMS_APP_ID"), password, _guid("TEAMS_TENANT_ID"))
    addresses = {name: os.environ.get(f"TEAMS_{name.upper()}", "").strip() for name in vars(Cloud())}
    return Teams(app, Cloud(**{name: url.rstrip("/") for name, url in addresses.items() if url}))


def manifest(
    app_id: Annotated[UUID, typer.Option(envvar="TEAMS_APP_ID", help="The bot's Microsoft app id.")],
    url: Annotated[
        str, typer.Option(help="Your page about the bot, shown as its website, privacy policy and terms.")
    ] = "https://example.com",
    output: Annotated[Path, typer.Option(help="Where to write the package.")] = Path("threadsmith-teams.zip"),
) -> None:
    """Write the app package to upload in Teams."""
    folder = files("manifests") / "teams"
    template = (folder / "manifest.json").read_text(encoding="utf-8")
    filled = template.replace("{app_id}", str(app_id)).replace('"{url}"', json.dumps(https(url)))
    try:
        with ZipFile(output, "w") as package:
            package.writestr("manifest.json", filled)
            for icon in ("color.png", "outline.png"):
                package.writestr(icon, (folder / icon).read_bytes())
    except OSError as error:
        raise ConfigError(f"Could not write {output}: {error.strerror}. Name another place with --output.") from error
    typer.echo(f"Wrote {output}. In Teams, choose Apps > Manage your apps > Upload an app.")


def _guid(name: str) -> str:
    """Read an id from the environment.

    Tokens and activities carry these ids in lower case, and never a tenant's domain name.
    """
    try:
        return str(UUID(os.environ[name].strip()))
    except ValueError:
        raise ConfigError(f"{name} is not a GUID. Copy it from the app registration's Overview page.") from None
