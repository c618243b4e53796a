"""This package reaches GitHub and GitHub Enterprise."""

from yarl import URL

from core.errors import ConfigError
from trackers.repository import Repository, repository
from trackers.settings import Connection


def locate(settings: Connection) -> Repository:
    found = repository(settings.url.replace("//www.github.com/", "//github.com/"), api_url=settings.api_url)
    if URL(found.root).path != "/":  # GitHub is never installed in a folder
        raise ConfigError("The url must be the repository's front page, as in https://HOST/OWNER/NAME.")
    return found
