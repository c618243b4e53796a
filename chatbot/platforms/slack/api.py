"""This module calls Slack's Web API, and raises its failures as ours."""

from typing import Any
from urllib.request import proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.proxy_env_variable_loader import load_http_proxy_from_env
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from chatbot.platforms.chat import TooLong
from core.errors import NotFound, Refused, ThreadsmithError, Unavailable, Unclear
from core.retry import error_for_status
from core.text import well_formed_json

Json = dict[str, Any]

_OUTAGES = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_OUT_OF_SIGHT = {"channel_not_found", "not_in_channel", "thread_not_found", "message_not_found", "user_not_found"}
_TOO_LONG = {"msg_too_long", "msg_blocks_too_long", "message_too_long"}
ADVICE = {
    "channel_not_found": "Invite the bot to the channel.",
    "not_in_channel": "Invite the bot to the channel.",
    "missing_scope": "Give the app the manifest that `threadsmith manifest slack` prints, and install it again.",
}


def proxy_for(url: str) -> str | None:
    """Return the proxy for an address. The SDK takes one from the environment, but does not heed `NO_PROXY`."""
    if proxy_bypass(URL(url).host_port_subcomponent or ""):
        return None
    return load_http_proxy_from_env()


async def call(client: AsyncWebClient, method: str, **request: Any) -> Json:
    """Call a method once. Slack takes `json` for methods that write, and only `params` for those that read."""
    try:
        response = await client.api_call(method, **request)
    except SlackApiError as error:
        raise _refusal(method, error.response) from error
    except aiohttp.ClientConnectorError as error:
        raise Unavailable(f"Slack could not be reached at {error.host}. Check the network.") from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unclear(f"Slack did not answer {method} ({type(error).__name__}). Try again later.") from error
    data: Json = well_formed_json(response.data)
    scopes = {name.lower(): value for name, value in response.headers.items()}.get("x-oauth-scopes")
    if method == "auth.test":
        return data | {"granted_scopes": scopes}
    return data


def _refusal(method: str, response: Any) -> ThreadsmithError:
    if isinstance(response, aiohttp.ClientResponse):  # the SDK hands this over when the body is not JSON
        return Unclear(f"Slack's answer to {method} was unreadable. Try again later.")
    data = response.data if isinstance(response.data, dict) else {}
    code = data.get("error", "no reason given")
    if response.status_code != 200:
        return error_for_status("Slack", response.status_code, code, response.headers, credentials="SLACK_BOT_TOKEN")
    if code in _OUTAGES:
        return Unclear(f"Slack failed at {method} ({code}). Try again later.")
    detail = ", ".join(filter(None, [code, data.get("needed"), *data.get("response_metadata", {}).get("messages", [])]))
    if code in _TOO_LONG:
        return TooLong(f"Slack refused {method} ({detail}).")
    kind = NotFound if code in _OUT_OF_SIGHT else Refused
    return kind(f"Slack refused {method} ({detail}). {ADVICE.get(code, '')}".strip())
