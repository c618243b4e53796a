"""This module makes adapters from settings. To add a provider, add its package and its line in `PROVIDERS`.

The package has `locate(settings)`, which imports no SDK and whose result has the project's `address`. Its `issues`
module has `tracker(settings)`, and if it holds code, its `pulls` module has `code_host(settings)`.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from core.errors import ConfigError
from trackers.code_host import CodeHost
from trackers.settings import Connection, RepoSettings, TrackerSettings
from trackers.tracker import Tracker

if TYPE_CHECKING:
    from core.store.database import Database

LOCAL = "local"


@dataclass(frozen=True)
class Provider:
    public_hosts: str
    hosts_code: bool = True


PROVIDERS = {
    "github": Provider(r"(www\.)?github\.com|.+\.ghe\.com"),
    "gitlab": Provider(r"gitlab\.com"),
    "gitea": Provider(r"codeberg\.org|gitea\.com"),
    "azure_devops": Provider(r"(ssh\.)?dev\.azure\.com|.+\.visualstudio\.com"),
    "jira": Provider(r".+\.atlassian\.net", hosts_code=False),
}


def host_of(url: str) -> str | None:
    """Return the host in a URL or an scp-style address, or None for a local path."""
    found = re.match(r"[a-z+]+://(?:[^/@]*@)?([^/:]+)|(?:[\w.-]+@)?([\w.-]{2,}):(?!//)", url, re.IGNORECASE)
    if not found:
        return None
    return (found[1] or found[2]).lower()


def type_of(connection: Connection) -> str | None:
    """Return the provider's type, as configured or as the host gives it away."""
    if connection.type not in (None, LOCAL, *PROVIDERS):
        raise ConfigError(f"There is no type {connection.type}. Use one of {', '.join(PROVIDERS)} or {LOCAL}.")
    host = host_of(connection.url) or ""
    return connection.type or next((name for name, p in PROVIDERS.items() if re.fullmatch(p.public_hosts, host)), None)


def settled(tracker: TrackerSettings, repos: list[RepoSettings]) -> tuple[TrackerSettings, list[RepoSettings]]:
    """Fill in what each leaves to the other. Credentials pass only between a tracker and repositories on its host."""
    if not tracker.url:
        tracker = tracker.model_copy(update={"url": repos[0].url})
    elif type_of(tracker) is None and host_of(tracker.url) != host_of(repos[0].url):
        raise ConfigError(f"Cannot tell what runs at {tracker.url}. Set the tracker's `type`.")
    tracker = tracker.model_copy(update=_shared(tracker, repos[0]))
    tracker = tracker.model_copy(update={"type": type_of(tracker) or LOCAL})
    if tracker.type != LOCAL and not host_of(tracker.url):
        raise ConfigError(f"The {tracker.type} tracker needs a `url`: the address that you open in a browser.")
    return tracker, [repo.model_copy(update=_shared(repo, tracker)) for repo in repos]


def address_of(settings: TrackerSettings) -> str:
    """Return the tracker's `address`, without the time that it takes to load its adapter."""
    if settings.type == LOCAL:
        return f"{LOCAL}:{settings.url}"
    return str(import_module(f"trackers.{settings.type}").locate(settings).address)


def ticket_id_in(settings: TrackerSettings, reference: str) -> str | None:
    """Return the tracker's `ticket_id`, before there is a database to make the tracker with."""
    if settings.type == LOCAL:
        from trackers.local import LocalTracker

        return LocalTracker.ticket_id(reference)
    return tracker_for(settings, None).ticket_id(reference)


def tracker_for(settings: TrackerSettings, db: "Database | None") -> Tracker:
    """Make the project's tracker. Only the local tracker needs the database."""
    if settings.type == LOCAL:
        from trackers.local import LocalTracker

        assert db
        return LocalTracker(settings.url, db)
    tracker: Tracker = import_module(f"trackers.{settings.type}.issues").tracker(settings)
    return tracker


def code_host_for(settings: RepoSettings) -> CodeHost | None:
    """Make the repository's code host, or return None if no known service holds it."""
    name = type_of(settings)
    if name not in PROVIDERS:
        return None
    if not PROVIDERS[name].hosts_code:
        raise ConfigError(f"{name} holds no repositories. Give {settings.url} the `type` of its own host.")
    host: CodeHost = import_module(f"trackers.{name}.pulls").code_host(settings)
    return host


def _shared(taker: Connection, giver: Connection) -> dict[str, object]:
    provider = PROVIDERS.get(type_of(giver) or "")
    is_same_service = host_of(taker.url) == host_of(giver.url) and type_of(taker) in (None, type_of(giver))
    if not (provider and provider.hosts_code and is_same_service):
        return {}
    return {name: getattr(giver, name) for name in Connection.model_fields if not getattr(taker, name)}
