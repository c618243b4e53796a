"""This package reaches Azure Boards and Azure Repos, and reads the addresses of their projects and repositories."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from yarl import URL

from core.errors import ConfigError
from trackers.settings import Connection

_SSH = re.compile(r"(?:ssh://)?[\w.-]+@(?:ssh\.dev\.azure\.com|vs-ssh\.visualstudio\.com)(?::22)?[:/]v3/(.+)/(.+)/(.+)")


@dataclass(frozen=True)
class Place:
    collection: str
    """The organisation's URL, or a self-hosted collection's."""
    project: str
    repository: str | None

    @property
    def project_url(self) -> str:
        return f"{self.collection}/{quote(self.project)}"

    @property
    def address(self) -> str:
        return self.project_url.lower()

    def ticket_id(self, reference: str) -> str | None:
        """Return the number in `12`, `#12`, `AB#12` or the URL of a work item on this project's pages."""
        number = "([1-9][0-9]{0,8})"
        page = rf"(https?://.+?)/_(?:workitems/edit/|\S*[?&]workitem=){number}(?:[/?#&]\S*)?"
        found = re.fullmatch(rf"(?:#|AB#)?{number}|{page}", reference.strip(), re.IGNORECASE)
        if not found:
            return None
        if found[1]:
            return found[1]
        if _canonical(found[2]) == self.address:
            return found[3]
        return None

    def holds(self, url: str) -> bool:
        """Return whether the URL is the collection's or one of its projects', which the service writes by id."""
        return _canonical(f"{url}/-").startswith(f"{self.collection.lower()}/")


def _canonical(url: str) -> str:
    try:
        return locate(Connection(url=url)).address
    except ConfigError:
        return ""


def locate(settings: Connection) -> Place:
    wrong = ConfigError(
        "An Azure DevOps url must name a project or a repository, as in "
        "https://dev.azure.com/ORGANISATION/PROJECT or https://dev.azure.com/ORGANISATION/PROJECT/_git/REPOSITORY."
    )
    url = settings.url.strip()
    ssh = _SSH.fullmatch(url)
    if ssh:
        url = f"https://dev.azure.com/{ssh[1]}/{ssh[2]}/_git/{ssh[3]}"
    try:
        parsed = URL(url)
    except ValueError:
        raise wrong from None
    if not parsed.host:
        raise wrong
    origin = f"https://{parsed.host}"
    if parsed.scheme in ("http", "https"):
        origin = str(parsed.origin())
    names = [name for name in parsed.parts[1:] if name]
    page = next((at for at, name in enumerate(names) if name.startswith("_")), len(names))
    rest = names[page:]
    names = names[:page]
    repository = None
    if rest[:1] == ["_git"] and rest[1:]:
        repository = rest[1].removesuffix(".git")
    if parsed.host.endswith(".visualstudio.com"):
        origin = "https://dev.azure.com"
        names = [parsed.host.partition(".")[0], *(name for name in names if name.lower() != "defaultcollection")]
    if repository and (len(names) == 1 or names[:-1] == ["tfs"]):  # named as its project, which is then left out
        names.append(repository)
    if origin == "https://dev.azure.com":
        names = names[:2]  # a team may follow
    if len(names) < 2:
        raise wrong
    return Place("/".join([origin, *map(quote, names[:-1])]), names[-1], repository)
