"""This module reaches one repository on a Gitea server, and finds who may write to it."""

from collections.abc import AsyncIterator
from itertools import count
from typing import Any
from urllib.parse import quote

from core.errors import NotFound, Refused
from trackers.api import Api, Forbidden
from trackers.forge import Forge
from trackers.gitea import locate
from trackers.issues import absent
from trackers.settings import Connection


class GiteaApi(Api):
    service = "Gitea"
    variable = "GITEA_TOKEN"

    @property
    def authorization(self) -> str:
        return f"token {self.token}"

    async def each(self, path: str, *, within: str = "", **query: Any) -> AsyncIterator[Any]:
        """Read until a page brings nothing new: many lists have no Link header, a wrong total, or short pages."""
        seen: set[int] = set()
        for page in count(1):
            answer = await self.get(path, page=page, limit=50, **query)
            page_items = answer[within] if within else answer
            items = [item for item in page_items or () if item["id"] not in seen]
            if not items:
                return
            seen.update(item["id"] for item in items)
            for item in items:
                yield item


class Gitea(Forge):
    """This class holds what Gitea's issues and pull requests share.

    The limit on a body is ours: Gitea has none. Its lists of comments have no pages.
    """

    type = "gitea"

    def __init__(self, settings: Connection) -> None:
        place = locate(settings)
        super().__init__(settings, place, GiteaApi(settings, f"{place.root}/api/v1", f"/repos/{place.path}"))
        self._organisation = f"/orgs/{place.path.partition('/')[0]}"

    async def can_write(self, user: str) -> bool:
        try:
            access = await self._api.get(f"collaborators/{quote(user, safe='')}/permission")
        except NotFound:
            return False
        except Forbidden:  # only the repository's administrators may ask
            return await self._writes_as_assignee(user)
        return access["permission"] in ("write", "admin", "owner")

    async def _writes_as_assignee(self, user: str) -> bool:
        """Return whether the list of assignees shows that the user may write.

        The possible assignees are the writers, and also every team that may read pull requests.
        """
        if not await self._is_assignable(user):
            return False
        try:
            await self._api.get(self._organisation)
        except NotFound:  # the owner is a person, and has no teams
            return True
        if any(team["units_map"].get("repo.pulls") == "read" for team in await self._api.get("teams")):
            raise Refused(
                f"Gitea will not say whether {user} may write to {self._repository.path}, which a team may only read. "
                "Make the token's user an administrator of the repository."
            )
        return True

    async def _is_assignable(self, user: str) -> bool:
        return not absent([user], (person["login"] for person in await self._api.get("assignees")))
