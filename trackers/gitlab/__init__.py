"""This package reaches GitLab, hosted or self-managed."""

from trackers.repository import Repository, repository
from trackers.settings import Connection


def locate(settings: Connection) -> Repository:
    return repository(settings.url, nested=True, api_url=settings.api_url)
