"""What the providers share: where the model is served, which key goes there, and what its failures mean."""

import json
import os
import re
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import JsonValue
from pydantic_core import PydanticSerializationError, from_json, to_json

from agent.messages import Entry, Image, Text, ToolResult
from agent.models.clouds import CLOUDS, cloud_address, region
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
_MONTHLY_CAP = re.compile(r"(spend|usage)_limit_(reached|exceeded)|reached your specified (\w+ )?API usage limits")
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance_exhausted|credit balance is too low")
_UNKNOWN_ON_BEDROCK = re.compile(r"model identifier is invalid|on-demand throughput isn.t supported")
# An error in mid-stream comes with status 200, so its type or code has to say what it means.
_STATUS_IN_STREAM = {
    r"rate_limit|throttlingException": 429,
    r"invalid_|image|_policy|validationException": 400,
    r"authentication_error": 401,
    r"billing_error": 402,
    r"permission_error|data_residency": 403,
    r"not_found_error": 404,
    r"overloaded_error": 529,
}


def address(settings: AgentSettings) -> str:
    return (settings.base_url or _usual_address(settings)).rstrip("/")


def is_openai(url: str) -> bool:
    """Whether OpenAI's own API is at this address, at OpenAI or on Azure."""
    hosts = (".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com")
    return (urlsplit(url).hostname or "").endswith(hosts)


def protocol(settings: AgentSettings) -> Literal["messages", "responses", "chat_completions"]:
    if settings.provider != "openai":
        return "messages"
    if settings.openai_api:
        return settings.openai_api
    return "responses" if is_openai(address(settings)) else "chat_completions"


def _usual_address(settings: AgentSettings) -> str:
    if settings.provider in CLOUDS:
        return cloud_address(settings)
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
    provider: str
    region: str = ""

    @classmethod
    def of(cls, settings: AgentSettings) -> "Endpoint":
        """Work out the endpoint. The environment's credentials go only to its own address, or to a cloud."""
        url = address(settings)
        prefix = settings.provider.upper()
        if not re.match(r"https?://[^\s/:]", url):
            where = "agent.base_url" if settings.base_url else f"{prefix}_BASE_URL"
            raise ConfigError(f"{where} is not a web address. Write it like http://localhost:8080.")
        key, key_setting = _key(settings, url)
        if key and not (key.isascii() and key.isprintable()):
            raise ConfigError(f"{key_setting} holds a character that no key has. Copy the key again.")
        sdk = "OPENAI" if settings.provider == "openai" else "ANTHROPIC"
        custom = "" if _is_usual(settings, url) else os.environ.get(f"{sdk}_CUSTOM_HEADERS", "")
        withheld = tuple(line.partition(":")[0].strip() for line in custom.splitlines() if ":" in line)
        where = region(settings) if settings.provider in ("bedrock", "vertex") else ""
        return cls(url, key, key_setting, withheld, settings.extra_request_fields, settings.provider, where)

    @property
    def name(self) -> str:
        return f"The model server at {urlsplit(self.url).netloc.rpartition('@')[2]}"

    @property
    def token(self) -> str:
        """Return the key or a stand-in: an SDK that is given none looks for one in the environment and on disk."""
        return self.key or "none"

    def headers(self, omit: object) -> Json:
        """Return overrides for the withheld headers. `omit` is the SDK's marker for "do not send"."""
        if self.provider in CLOUDS:
            return dict.fromkeys(self.withheld, omit)
        return {name: f"Bearer {self.token}" if name.lower() == "authorization" else omit for name in self.withheld}

    def encode(self, body: Json) -> bytes:
        """Encode the request as JSON. Handing the SDKs bytes spares their walk over the conversation in each round."""
        fields = {name: value for name, value in {**body, **self.extra_fields}.items() if value is not None}
        try:
            return to_json(fields)
        except PydanticSerializationError:  # half a surrogate pair, as a cut emoji leaves, which the APIs refuse
            return json.dumps(fields, ensure_ascii=False).encode(errors="replace")

    def failure(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> ThreadsmithError:
        if isinstance(body, list) and body:  # Google wraps the error of a stream in a list
            body = body[0]
        error = body.get("error", body) if isinstance(body, dict) else body
        detail = str(error or "no details")
        if isinstance(error, dict):
            detail = str(error.get("message", error))
        said = error_for_status(self.name, status, detail, headers, credentials=self.key_setting)
        reason = str(said).rpartition(". ")[0]
        if _MONTHLY_CAP.search(str(body)):
            return Refused(f"{self.name} says that the account's monthly spend limit is reached. Raise it, then retry.")
        if status == 402 or _NO_CREDIT.search(str(error)):
            return Refused(f"{self.name} says that the account is out of credit. Top it up, then retry.")
        if status == 413 or (status != 429 and _TOO_LONG.search(detail)):
            return ContextTooLong(f"{self.name} cannot take so long a conversation. Set agent.context_window to fit.")
        if status == 404 or _UNKNOWN_ON_BEDROCK.search(detail):
            return NotFound(f"{reason}. Check agent.model, agent.scout_model and the server's address.")
        if status == 401 and not self.key and self.provider not in CLOUDS:
            return Refused(f"{reason}. It was sent no key: set {self.key_setting}.")
        if status == 400 and "/v1/responses" in detail:
            return Refused(f"{said} Set agent.openai_api: responses.")
        if status in (400, 422):
            return Rejected(str(said))
        if status == 409:
            return Unavailable(f"{said} Try again later.")
        return said

    def failure_in_stream(self, body: object) -> ThreadsmithError:
        error = body.get("error", body) if isinstance(body, dict) else None
        kind = f"{error.get('type')} {error.get('code')}" if isinstance(error, dict) else ""
        status = next((status for names, status in _STATUS_IN_STREAM.items() if re.search(names, kind)), 500)
        return self.failure(status, body)

    def unreachable(self, error: BaseException) -> Unavailable:
        cause = _wrong_address(error)
        if cause:
            return NoReply(f"{self.name} could not be reached: {cause}, then retry.", suggests_wrong_setting=True)
        said = f"{self.name} could not be reached, or stopped answering. Check its address, and that it is up."
        return NoReply(said, suggests_wrong_setting=False)

    def incomplete(self, *, has_begun: bool = True) -> Unavailable:
        """Return the error for a reply with no end. One that never began was not in the protocol at all."""
        said = f"{self.name} sent no whole reply. Try again; if it goes on, check agent.provider and the address."
        return NoReply(said, suggests_wrong_setting=not has_begun)


def _is_usual(settings: AgentSettings, url: str) -> bool:
    return settings.provider not in CLOUDS and urlsplit(url)[:2] == urlsplit(_usual_address(settings))[:2]


def _key(settings: AgentSettings, url: str) -> tuple[str | None, str]:
    """Return the key for this address, if there is one, and the name of where it comes from."""
    own = settings.api_key and settings.api_key.get_secret_value().strip()
    if own:
        return own, "agent.api_key"
    cloud = CLOUDS.get(settings.provider)
    if cloud:
        key = secret_from_env(cloud.key_variable) if cloud.key_variable else None
        return (key, cloud.key_variable) if key and cloud.key_variable else (None, cloud.sign_in)
    prefix = settings.provider.upper()
    key = None
    setting = "agent.api_key"
    if _is_usual(settings, url):
        setting = f"{prefix}_API_KEY"
        key = secret_from_env(setting) or secret_from_env(f"{prefix}_AUTH_TOKEN")
    if not key and urlsplit(url).netloc == urlsplit(_HOSTED[settings.provider]).netloc:
        raise ConfigError(
            f"No model is configured. Set {setting}, or set {prefix}_BASE_URL to a local model's address."
        )
    return key, setting


def _wrong_address(error: BaseException | None) -> str | None:
    """Say what a failed connection shows to be wrong. A refusal or a timeout shows nothing: servers start slowly."""
    while error:
        if isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME:
            return "no host has that name. Check the address"
        if isinstance(error, ssl.SSLCertVerificationError):
            return "its certificate is not trusted. Check the address and SSL_CERT_FILE"
        if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return "it does not speak TLS. Begin its address with http://"
        error = error.__cause__ or error.__context__
    return None


def result_text(result: ToolResult) -> str:
    """Return a result's text for a protocol that has no flag for errors."""
    text = result.text if result.text.strip() else NO_OUTPUT
    return f"Error: {text}" if result.is_error else text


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
