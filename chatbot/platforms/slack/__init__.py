"""This package reaches Slack, over Socket Mode or signed HTTP."""

import json
import os
from typing import Annotated

import typer

from chatbot.platforms import https
from chatbot.platforms.chat import Chat
from chatbot.platforms.slack.definition import app_definition
from core.errors import ConfigError
from core.settings import secret_from_env


def from_env() -> Chat:
    from chatbot.platforms.slack.adapter import Slack  # the SDK is slow to import

    bot_token = secret_from_env("SLACK_BOT_TOKEN")
    app_token = secret_from_env("SLACK_APP_TOKEN")
    signing_secret = secret_from_env("SLACK_SIGNING_SECRET")
    if not bot_token:
        raise ConfigError("Slack needs SLACK_BOT_TOKEN. Copy it (xoxb-…) from the app's OAuth & Permissions page.")
    if not (app_token or signing_secret):
        raise ConfigError(
            "Slack has no way to deliver messages. Set SLACK_APP_TOKEN (xapp-…) for Socket Mode, or "
            "SLACK_SIGNING_SECRET for HTTP. Both are on the app's Basic Information page."
        )
    api_url = os.environ.get("SLACK_API_URL") or "https://slack.com/api/"
    return Slack(bot_token, app_token=app_token, signing_secret=signing_secret, api_url=api_url)


def manifest(
    url: Annotated[str | None, typer.Option(help="The server's public address. Without it, Socket Mode.")] = None,
) -> None:
    """Print the manifest to paste into Slack's "Create New App"."""
    app = app_definition()
    if url is not None:
        events = https(url).removesuffix("/slack/events") + "/slack/events"
        app["settings"]["socket_mode_enabled"] = False
        app["settings"]["interactivity"]["request_url"] = events
        app["settings"]["event_subscriptions"]["request_url"] = events
        for command in app["features"]["slash_commands"]:
            command["url"] = events
    typer.echo(json.dumps(app, indent=2))
