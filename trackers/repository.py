"""This module reads the addresses of repositories and tickets on GitHub, GitLab and Gitea."""

import re
from dataclasses import dataclass

from yarl import URL

from core.errors import ConfigError, NotFound
from core.markdown import clip

_SCP_FORM = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(?!//)/?(.+)")
_NUMBER = r"([1-9][0-9]{0,17})"


@dataclass(frozen=True)
class Repository:
    root: str
    """The service's own address, such as `https://git.example.com` or `https://example.com/gitlab`."""
    path: str
    """`owner/name`; on GitLab, with any subgroups between."""

    @property
    def url(self) -> str:
        return f"{self.root}/{self.path}"

    @property
    def address(self) -> str:
        """Return the address in one spelling, since these services ignore case."""
        return self.url.lower()

    def is_named(self, path: object) -> bool:
        return isinstance(path, str) and path.lower() == self.path.lower()

    def ticket_id(self, reference: str) -> str | None:
        """Return the number in `12`, `#12`, `owner/name#12` or the URL of one of this repository's issues."""
        page = rf"{re.escape(self.url)}(?:/-)?/(?:issues|work_items)/{_NUMBER}/?(?:[?#]\S*)?"
        found = re.fullmatch(rf"(?:(?:{re.escape(self.path)})?#)?{_NUMBER}|{page}", reference.strip(), re.IGNORECASE)
        if not found:
            return None
        return found[1] or found[2]


def repository(url: str, *, nested: bool = False, api_url: str | None = None) -> Repository:
    """Read a browser, clone or ssh address.

    Without `nested` groups, all before the last two names is the folder that the service is installed in. With them,
    only `api_url` can tell that folder from a group.
    """
    wrong = ConfigError("The url must name a repository, as in https://HOST/OWNER/NAME or git@HOST:OWNER/NAME.git.")
    scp = _SCP_FORM.fullmatch(url.strip())
    try:
        parsed = URL(f"ssh://{scp[1]}/{scp[2]}") if scp else URL(url.strip())
        api = URL(api_url or "")
    except ValueError:
        raise wrong from None
    names = [name for name in parsed.path.partition("/-/")[0].split("/") if name]
    if not nested and len(names) > 2 and names[-1] in ("issues", "pulls"):
        names.pop()
    if not parsed.host or len(names) < 2:
        raise wrong
    if parsed.scheme in ("http", "https"):
        origin = parsed.origin()
    else:
        origin = api.origin() if api.host == parsed.host else URL.build(scheme="https", host=parsed.host)
    folder = names[:-2]
    if nested:
        installed_in = api.path.partition("/api/")[0].split("/")[1:]
        folder = installed_in if folder[: len(installed_in)] == installed_in else []
    return Repository("/".join([str(origin), *folder]), "/".join(names[len(folder) :]).removesuffix(".git"))


def number(id: str) -> str:
    """Return an id that is safe to put in a request's path."""
    if not re.fullmatch(_NUMBER, id):
        raise NotFound(f"{clip(id, 40)!r} is not a number, so it names no ticket, comment or pull request here.")
    return id
