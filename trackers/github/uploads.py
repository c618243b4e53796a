"""This module finds files that people drop into a GitHub issue. No API lists them, so they are read from its HTML."""

import re
from collections.abc import Iterable, Iterator

from bs4 import BeautifulSoup
from yarl import URL

from trackers.repository import Repository
from trackers.tracker import Upload, User

_IMAGE_HOSTS = ("user-images.githubusercontent.com", "private-user-images.githubusercontent.com")


def is_upload(address: str, repository: Repository) -> bool:
    try:
        url = URL(address)
        root = URL(repository.root)
        origin = url.origin()
    except ValueError:
        return False
    if origin == root.origin():
        folders = rf"user-attachments|storage/user|{re.escape(repository.path)}/(?:files|assets)"
        return re.match(rf"/(?:{folders})/", url.path, re.IGNORECASE) is not None
    hosts = _IMAGE_HOSTS if root.host == "github.com" else (f"media.{root.host}",)
    return url.scheme == "https" and url.is_default_port() and url.host in hosts


def uploads_in(posts: Iterable[tuple[str, User]], repository: Repository) -> list[Upload]:
    """Return the files in these posts.

    Each post is its HTML and its author. A file belongs to whoever showed it first.
    """
    found: dict[str, Upload] = {}
    for html, author in posts:
        # Each rendering signs an image's address anew, in its query.
        for address, (url, name) in {link[0].partition("?")[0]: link for link in _links(html)}.items():
            if is_upload(url, repository):
                found.setdefault(address, Upload(name or URL(url).name, url, author))
    return list(found.values())


def _links(html: str) -> Iterator[tuple[str, str]]:
    """Yield each address with its image's description."""
    for tag in BeautifulSoup(html, "html.parser").select("a[href], img[src]"):
        attribute = "src" if tag.name == "img" else "href"
        yield str(tag[attribute]), str(tag.get("alt") or "")
