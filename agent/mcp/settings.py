"""An MCP server's section of the config."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PrivateAttr, SecretStr, StringConstraints, model_validator

from core.redaction import keep_secret
from core.settings import Settings

ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,23}$")]
_SECRET_NAME = re.compile(r"auth|token|secret|password|key|cookie|dsn", re.IGNORECASE)


def _with_secrets_kept(values: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for name, value in values.items():
        if _SECRET_NAME.search(name):
            keep_secret(re.sub(r"(?i)^(bearer|basic|token) +", "", value.get_secret_value()))
    return values


NamedValues = Annotated[dict[str, SecretStr], AfterValidator(_with_secrets_kept)]


class McpServerSettings(Settings):
    command: list[str] = []
    """The program and its arguments, for a server on stdio. It starts in the config's folder, outside the sandbox."""
    env: NamedValues = {}
    """Variables for `command`. Of ours it gets only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
    url: Annotated[str, StringConstraints(pattern=r"^https?://\S+$")] | None = None
    """The address of a server on Streamable HTTP, such as https://mcp.example.com/mcp."""
    headers: NamedValues = {}
    """Sent with each request to `url`, such as `Authorization`."""
    tools: Annotated[list[str], Field(min_length=1)]
    """The exact names of the tools that are allowed. List only tools that read."""
    roles: list[Literal["partner", "planner", "coder"]] = ["partner"]
    """Who gets the tools: any of `partner`, `planner` and `coder`."""
    timeout: PositiveFloat = 30
    """Seconds to wait for the server to start, and for each answer."""
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if (self.url and self.env) or (self.command and self.headers):
            raise ValueError("`env` goes with `command`, and `headers` with `url`")
        return self

    @property
    def folder(self) -> Path:
        """The folder that was current when the settings were read, which is the config's."""
        return self._folder
