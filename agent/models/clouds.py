"""Where Bedrock, Vertex and Foundry serve Claude, and what signing in to each one needs."""

import os
import re
from dataclasses import dataclass
from importlib import import_module

from agent.settings import AgentSettings
from core.errors import ConfigError


@dataclass(frozen=True)
class Cloud:
    price_list: str
    """Its id in `genai-prices`."""
    key_variable: str | None
    sign_in: str
    """What stands in for a key, for messages."""
    library: str
    """The module that signs in, which the provider's extra installs."""


CLOUDS = {
    "bedrock": Cloud(
        "aws", "AWS_BEARER_TOKEN_BEDROCK", "the AWS sign-in (a role, AWS_PROFILE or access keys)", "boto3"
    ),
    "vertex": Cloud(
        "google",
        None,
        "the Google sign-in (`gcloud auth application-default login`, or GOOGLE_APPLICATION_CREDENTIALS)",
        "google.auth",
    ),
    "foundry": Cloud(
        "azure",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "the Entra sign-in (`az login`, a managed identity, or else ANTHROPIC_FOUNDRY_API_KEY)",
        "azure.identity",
    ),
}
ADDRESS_VARIABLES = (*(f"ANTHROPIC_{name.upper()}_BASE_URL" for name in CLOUDS), "ANTHROPIC_FOUNDRY_RESOURCE")
"""The variables that decide where the machine's sign-in is sent."""


def require_extra(provider: str) -> None:
    try:
        import_module(CLOUDS[provider].library)
    except ImportError:
        raise ConfigError(
            f"agent.provider: {provider} needs its extra. In Threadsmith's folder, run "
            f"`.venv/bin/pip install -c constraints.txt -e '.[{provider}]'`."
        ) from None


def region(settings: AgentSettings) -> str:
    """Return the region on Bedrock or Vertex."""
    if settings.provider == "vertex":
        found = settings.region or os.environ.get("CLOUD_ML_REGION") or "global"
    else:
        found = settings.region or os.environ.get("AWS_REGION") or _region_of_aws_profile()
    if not re.fullmatch(r"[a-z0-9-]+", found):
        raise ConfigError(f"agent.provider: {settings.provider} needs a region's id. Set agent.region.")
    return found


def _region_of_aws_profile() -> str:
    require_extra("bedrock")
    from boto3 import Session
    from botocore.exceptions import BotoCoreError

    try:
        return str(Session().region_name or "")
    except BotoCoreError as error:
        raise ConfigError(f"{error}. Check AWS_PROFILE.") from None


def cloud_address(settings: AgentSettings) -> str:
    given = os.environ.get(f"ANTHROPIC_{settings.provider.upper()}_BASE_URL", "").strip()
    if given:
        return given
    if settings.provider == "foundry":
        resource = os.environ.get("ANTHROPIC_FOUNDRY_RESOURCE", "").strip()
        if not re.fullmatch(r"[\w-]+", resource):
            raise ConfigError("Foundry needs agent.base_url, such as https://NAME.services.ai.azure.com/anthropic.")
        return f"https://{resource}.services.ai.azure.com/anthropic"
    where = region(settings)
    if settings.provider == "bedrock":
        return f"https://bedrock-runtime.{where}.amazonaws.com"
    if where == "global":
        return "https://aiplatform.googleapis.com/v1"
    if where in ("us", "eu"):
        return f"https://aiplatform.{where}.rep.googleapis.com/v1"
    return f"https://{where}-aiplatform.googleapis.com/v1"
