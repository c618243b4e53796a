"""This module defines the `tracker` and `repos` sections of a project."""

import re
from typing import Any

from pydantic import Field, JsonValue, model_validator

from core.settings import Secret, Settings
from trackers.tracker import Kind


class Connection(Settings):
    type: str | None = None
    """One of the [types](trackers.md), such as gitlab or local. Known without saying for the public hosts."""
    url: str = ""
    """The address you open in a browser: of the repository, or of the Jira or Azure DevOps project."""
    api_url: str | None = None
    """Where the API is, if not at the usual place for `url`."""
    token: Secret | None = None
    """Default: the variable named after the type, such as GITHUB_TOKEN or AZURE_DEVOPS_TOKEN."""
    app_id: str | None = None
    """GitHub only: sign in as this App instead of with a token. Default: GITHUB_APP_ID."""
    private_key: Secret | None = None
    """GitHub only: the App's private key, as PEM text. Default: GITHUB_APP_PRIVATE_KEY."""
    entra: bool = False
    """Azure DevOps only: unless `token` is set, sign in with the machine's Microsoft Entra identity."""


class TrackerSettings(Connection):
    email: str | None = None
    """Jira Cloud only: the account that the token belongs to. Default: JIRA_EMAIL."""
    issue_types: dict[Kind, str] = Field(default_factory=dict)
    """The tracker's issue type for each of bug, phase, epic and task."""
    fields: dict[str, JsonValue] = Field(default_factory=dict)
    """Extra fields sent with every new ticket, in the form that the tracker's API takes."""


class RepoSettings(Connection):
    url: str
    """A git URL or a local path."""

    @property
    def name(self) -> str:
        return re.split(r"[/:]", self.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]

    @model_validator(mode="before")
    @classmethod
    def _from_address(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value
