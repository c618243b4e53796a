"""A project's section of the config."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, StringConstraints

from agent.mcp.settings import McpServerSettings, ServerName
from agent.settings import AgentSettings
from core.settings import Secret, Settings
from sandbox.settings import CodeSettings
from trackers.settings import RepoSettings, TrackerSettings

PipelineName = Literal["fix-bug", "add-feature", "fix-no-test", "phase-execution"]
ALL_CHANNELS = "all"


def _listed(channels: object) -> object:
    return [channels] if channels == ALL_CHANNELS else channels


class CommitSettings(Settings):
    author: Annotated[str, StringConstraints(pattern=r"^[^<>\n]+ <[^<>\s]+@[^<>\s]+>$")] | None = None
    """`Name <address>`. Default: the token's account, or else git's identity."""
    sign_off: bool | None = None
    """Whether commits end in `Signed-off-by`. Default: where the repository asks for it."""
    signing_key: str | None = None
    """Sign commits with the SSH key at this path, or with the GPG key of this id."""
    subject: Annotated[str, StringConstraints(pattern=r"^.*\{subject\}.*$")] | None = None
    """A pattern for subjects and titles, such as `"{ticket}: {subject}"`. Default: the repository's style."""


class ProjectSettings(CodeSettings):
    repos: Annotated[list[RepoSettings], Field(min_length=1)]
    """Git URLs or local paths; or, for a self-hosted service, mappings with `url`, `type` and `token`."""
    tracker: TrackerSettings = TrackerSettings()
    """Default: the first repository's own host, or else the local tracker."""
    agent: AgentSettings = AgentSettings()
    """Overrides any key of the top-level `agent`."""
    channels: Annotated[list[Annotated[str, StringConstraints(pattern=r"^[^#\s]+$")]], BeforeValidator(_listed)] = []
    """Ids such as C0123456, not #names. The project is open there, and by direct message to their members.
    `all` opens it to every full member of your workspace, in any channel of your own."""
    approvers: list[Annotated[str, StringConstraints(pattern=r"^[a-z_]+:\S+$")]] = []
    """Ids such as slack:U0123456 or gitlab:dana. Default: full members in `channels`, writers on the tracker."""
    mcp: dict[ServerName, McpServerSettings] = {}
    """[MCP servers](mcp.md), each under a short name of letters, digits, `_` and `-`."""
    base_branch: str | None = None
    """What runs start from and pull requests aim at. Default: the repository's default branch."""
    branch_prefix: Annotated[str, StringConstraints(pattern=r"^(\w[\w-]*/?)+$")] | None = None
    """Name branches `{prefix}issue-{id}` instead of `fix/{id}-slug`."""
    commits: CommitSettings = CommitSettings()
    """Who commits are by, and how they are worded and signed."""
    reviewers: list[str] = []
    """Asked to review each verified pull request."""
    commit_run_records: bool = True
    """False keeps `.agentsmith/` out of pull requests."""
    webhook_secret: Secret | None = None
    """Turns on triggers by webhook, at `/webhooks/{project}`."""
    poll_seconds: PositiveFloat | None = None
    """Turns on triggers by polling, at this interval. A run's ticket and pull request are followed without it."""
    pipeline_from_label: dict[str, PipelineName] = {}
    """Labels that start a run, besides `phase`."""
    bot_user: str | None = None
    """Assigning a ticket to this user starts a run."""
    ci_follow_ups: NonNegativeInt = 2
    """How often a run goes back to work because its pull request's CI is red."""
    in_progress_status: str | None = "In Progress"
    """The ticket's status during a run. Null leaves it alone, as for the next four."""
    needs_clarification_status: str | None = "Needs Info"
    """Its status while a question is open."""
    in_review_status: str | None = "In Review"
    """Its status once the pull request is ready."""
    merged_status: str | None = "Merged"
    """Its status once the pull request is merged."""
    stopped_status: str | None = "To Do"
    """Its status after any other ending."""
    done_status: str | None = None
    """Jira and Azure DevOps: the status in which `close_ticket` leaves it. Default: the workflow's usual one."""
    close_ticket: Literal["never", "on_open", "on_merge"] = "never"
    """When the ticket is closed. `on_merge` needs a running `serve`."""

    @property
    def lacks_channels(self) -> bool:
        """Whether `channels` was left out. An empty list says that the project is not meant for chat."""
        return "channels" not in self.model_fields_set

    @property
    def has_triggers(self) -> bool:
        return bool(self.webhook_secret or self.poll_seconds)
