"""No service: tickets in our own database, and a real repository whose branches are its pull requests."""

from contextlib import asynccontextmanager
from itertools import count

from core.store.database import Database
from pipelines.project import Repo
from pipelines.settings import ProjectSettings
from tests.support import commit, git
from tests.trackers.rigs import CodeHostRig, TrackerRig
from trackers.local import LocalTracker
from trackers.tracker import NewTicket

_NO_SERVICE = {"http", "people", "public", "webhooks"}


class LocalRig(TrackerRig):
    lacks = _NO_SERVICE | {"attachments", "editor", "limits"}

    def __init__(self, db, repository="/shop"):
        self._db = db
        self._repository = repository

    def connect(self, user=None):
        return LocalTracker(self._repository, self._db, user or self.me)

    async def comment_as(self, user, id, text):
        await self.connect(user).comment(id, text, None)

    async def file_as(self, user, title, text, labels=()):
        return (await self.connect(user).create(NewTicket(title, text, tuple(labels)), None)).id

    async def label_as(self, user, id, label):
        await self.connect(user).label(id, [label])

    async def assign_as(self, user, id, assignee):
        await self.connect(user).assign(id, assignee)


class BranchesRig(CodeHostRig):
    lacks = frozenset(
        {*_NO_SERVICE, "checks", "closing", "comments", "descriptions", "drafts", "permalinks", "reviews"}
    )

    def __init__(self, folder):
        self._folder = folder
        self._versions = count(1)
        commit(folder, {"cart.py": "total = 0\n"})

    def connect(self):
        settings = ProjectSettings(repos=[str(self._folder)])
        return Repo(settings.repos[0], settings).host

    async def push(self, branch):
        git(self._folder, "switch", *([] if git(self._folder, "branch", "--list", branch) else ["-c"]), branch)
        head = commit(self._folder, {"cart.py": f"total = {next(self._versions)}\n"})
        git(self._folder, "switch", self.base)
        return head

    async def merge(self, id):
        """The branch stays: it is the only record of the pull request."""
        git(self._folder, "merge", "--no-ff", "-m", "Merge", id)


@asynccontextmanager
async def tracker_rig(tmp_path):
    async with Database() as db:
        yield LocalRig(db)


@asynccontextmanager
async def code_host_rig(tmp_path):
    yield BranchesRig(tmp_path / "shop")
