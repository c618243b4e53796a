"""This package reaches Jira Cloud and Jira Data Center, and reads the addresses of their projects and tickets."""

import re
from dataclasses import dataclass

from core.errors import ConfigError, NotFound
from core.markdown import clip
from trackers.settings import Connection

_PROJECT_PAGE = re.compile(
    r"(https?://[^/?#@]+)(/[^?#]*?)??(?:/jira/(?:software|core|servicedesk)(?:/c)?)?"
    r"/(?:browse|projects)/([A-Za-z]\w*)(?:[-/?#].*)?"
)


@dataclass(frozen=True)
class Place:
    root: str
    project: str

    @property
    def address(self) -> str:
        return f"{self.root}/browse/{self.project}"

    def ticket_id(self, reference: str) -> str | None:
        key = rf"{self.project}-([1-9][0-9]{{0,17}})"
        page = rf"{re.escape(self.root)}/\S*?(?:(?:browse|issues)/|selectedIssue=){key}(?:[/?#&]\S*)?"
        found = re.fullmatch(rf"#?([1-9][0-9]{{0,17}})|{key}|{page}", reference.strip(), re.IGNORECASE)
        if not found:
            return None
        return f"{self.project}-{found[1] or found[2] or found[3]}"

    def key(self, id: str) -> str:
        key = self.ticket_id(id)
        if key:
            return key
        raise NotFound(f"{clip(id, 40)!r} is not a ticket of the Jira project {self.project}.")


def locate(settings: Connection) -> Place:
    page = _PROJECT_PAGE.fullmatch(settings.url.strip())
    if not page:
        raise ConfigError("A Jira tracker's url must name a project, as in https://HOST/browse/KEY.")
    return Place(page[1].lower() + (page[2] or ""), page[3].upper())
