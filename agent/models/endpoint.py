"""What the providers share: where the model is served, which key goes there, and what its failures mean."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from pydantic import JsonValue
from pydantic_core import PydanticSerializationError, from_json, to_json

from agent.messages import Entry, Image, Text
from agent.models.model import ContextTooLong, Declined, NoReply, Rejected, Reply, Request
from agent.settings import AgentSettings
from core.errors import ConfigError, NotFound, Refused, ThreadsmithError, Unavailable
from core.retry import error_for_status
from core.settings import secret_from_env
from core.text import well_formed_json

Json = dict[str, Any]

CHARACTERS_PER_TOKEN = 4
"""The ratio used for what a server has not counted yet, such as the output of a stream that breaks."""
GARBLED = (AttributeError, KeyError, TypeError, ValueError)
"""What reading an event raises when a server does not keep to the protocol."""
SILENCE_SECONDS = 300
"""How long a server may send nothing. A local one on a CPU takes minutes to read a long prompt."""
NO_OUTPUT = "(no output)"
_HOSTED = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_TOO_LONG = re.compile(r"(prompt|input) is too long|context[ _](length|size|window|limit)", re.IGNORECASE)


def address(settings: AgentSettings) -> str:
    return (settings.base_url or _usual_address(settings)).rstrip("/")


def _usual_address(settings: AgentSettings) -> str:
    return os.environ.get(f"{settings.provider.upper()}_BASE_URL", "").strip() or _HOSTED[settings.provider]


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str | None = field(repr=False)
    key_setting: str
    """Where the key comes from, for messages."""
    withheld: tuple[str, ...]
    """Headers that the SDK takes from the environment, and that were meant for another server."""
    extra_fields: Mapping[str, JsonValue]

    @classmethod
    def of(cls, settings: AgentSettings) -> "Endpoint":
        """Work out the endpoint. The environment's credentials go only to its own address, never to a `base_url`."""
        url = address(settings)
        prefix = settings.provider.upper()
        if not re.match(r"https?://[^\s/:]", url):
            where = "agent.base_url" if settings.base_url else f"{prefix}_BASE_URL"
            raise ConfigError(f"{where} is not a web address. Write it like http://localhost:8080.")
        is_usual = urlsplit(url)[:2] == urlsplit(_usual_address(settings))[:2]
        key = settings.api_key and settings.api_key.get_secret_value().strip()
        key_setting = "agent.api_key"
        if is_usual and not key:
            key_setting = f"{prefix}_API_KEY"
            key = secret_from_env(key_setting) or secret_from_env(f"{prefix}_AUTH_TOKEN")
        if not key and urlsplit(url).netloc == urlsplit(_HOSTED[settings.provider]).netloc:
            raise ConfigError(
                f"No model is configured. Set {key_setting}, or set {prefix}_BASE_URL to a local model's address."
            )
        if key and not (key.isascii() and key.isprintable()):
            raise ConfigError(f"{key_setting} holds a character that no key has. Copy the key again.")
        custom = "" if is_usual else os.environ.get(f"{prefix}_CUSTOM_HEADERS", "")
        withheld = tuple(line.partition(":")[0].strip() for line in custom.splitlines() if ":" in line)
        return cls(url, key or None, key_setting, withheld, settings.extra_request_fields)

    @property
    def name(self) -> str:
        return f"The model server at {urlsplit(self.url).netloc.rpartition('@')[2]}"

    @property
    def token(self) -> str:
        """Return the key or a stand-in: an SDK that is given none looks for one in the environment and on disk."""
        return self.key or "none"

    def headers(self, omit: object) -> Json:
        """Return overrides for the withheld headers. `omit` is the SDK's marker for "do not send"."""
        return {name: f"Bearer {self.token}" if name.lower() == "authorization" else omit for name in self.withheld}

    def encode(self, body: Json) -> bytes:
        """Encode the request as JSON. Handing the SDKs bytes spares their walk over the conversation in each round."""
        fields = {name: value for name, value in {**body, **self.extra_fields}.items() if value is not None}
        try:
            return to_json(fields)
        except PydanticSerializationError:  # half a surrogate pair, as a cut emoji leaves, which the APIs refuse
            return json.dumps(fields, ensure_ascii=False).encode(errors="replace")

    def failure(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> ThreadsmithError:
        error = body.get("error", body) if isinstance(body, dict) else body
        detail = str(error or "no details")
        if isinstance(error, dict):
            detail = str(error.get("message", error))
        said = error_for_status(self.name, status, detail, headers, credentials=self.key_setting)
        reason = str(said).rpartition(". ")[0]
        if status == 413 or (status != 429 and _TOO_LONG.search(detail)):
            return ContextTooLong(f"{self.name} cannot take so long a conversation. Set agent.context_window to fit.")
        if status == 404:
            return NotFound(f"{reason}. Check agent.model, agent.scout_model and the server's address.")
        if status == 401 and not self.key:
            return Refused(f"{reason}. It was sent no key: set {self.key_setting}.")
        if status == 402 or "insufficient_quota" in str(error):
            return Refused(f"{self.name} says that the account is out of credit. Top it up, then retry.")
        if "enforced_spend_limit_reached" in str(body):
            return Refused(f"{self.name} says that the account's monthly spend limit is reached. Raise it, then retry.")
        if status in (400, 422):
            return Rejected(str(said))
        if status == 409:
            return Unavailable(f"{said} Try again later.")
        return said

    def unreachable(self) -> Unavailable:
        return NoReply(f"{self.name} could not be reached, or stopped answering. Check that it is up, then retry.")

    def incomplete(self) -> Unavailable:
        return NoReply(f"{self.name} sent no whole reply. Try again; if it goes on, check agent.provider.")


def declined() -> Refused:
    return Declined("The model declined to answer. Reword the request, or choose another agent.model.")


def estimated_input(request: Request, encoded: bytes) -> int:
    """Estimate the input tokens. The estimate stands until the server gives its own count, which some never do."""
    images = sum(len(part.base64) for entry in request.entries for part in entry.parts if isinstance(part, Image))
    return (len(encoded) - images) // CHARACTERS_PER_TOKEN


def arguments_in(text: str) -> JsonValue:
    """Return a tool call's arguments, or the text itself where it is no JSON object."""
    try:
        arguments = from_json(json.dumps(well_formed_json(json.loads(text.strip() or "{}"))), allow_inf_nan=False)
    except (ValueError, RecursionError):
        return text
    return arguments if isinstance(arguments, dict) else text


def as_object(arguments: JsonValue) -> JsonValue:
    """Return a call's arguments as an object. Servers refuse a history with any other kind, even from their model."""
    return arguments if isinstance(arguments, dict) else {"unreadable_arguments": arguments}


def cut_off(entry: Entry) -> Reply:
    return Reply(Entry("assistant", tuple(part for part in entry.parts if isinstance(part, Text))), is_cut_off=True)
