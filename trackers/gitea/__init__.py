"""This package reaches Gitea and Forgejo."""

from trackers.repository import Repository, repository
from trackers.settings import Connection


def locate(settings: Connection) -> Repository:
    return repository(settings.url, api_url=settings.api_url)
