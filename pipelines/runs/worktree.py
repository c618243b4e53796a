"""A run's code: the commits that it works from, and its own changes on top of them."""

import asyncio

from core.errors import ConfigError
from pipelines.project import Project, Repo
from pipelines.runs.state import RepoWork
from pipelines.verification import change_policy
from sandbox import changes, merging
from sandbox.dependencies import Dependencies
from sandbox.source import Source


class Worktree:
    """Gives read-only views of the run's repository, and keeps the run's changes as a patch to its branch's tip."""

    def __init__(self, project: Project, work: RepoWork, patch: bytes, workspace: str) -> None:
        self._project = project
        self._work = work
        self.patch = patch
        self.workspace = workspace
        """The name of the coder's workspace."""
        self.installed: Dependencies | None = None
        """The dependencies that the coder's workspace has."""
        self._sources: dict[str, Source] = {}
        self._without_bot_commits: dict[tuple[str, str], Source] = {}
        self._head: Source | None = None

    @property
    def repo(self) -> Repo:
        if self._work.repo not in self._project.repos:
            raise ConfigError(f"{self._work.repo} is no longer among the repos of project {self._project.name}.")
        repos = self._project.repos
        linked = [(repos[name].mirror, commit) for name, commit in self._work.links.items() if name in repos]
        if linked:
            return repos[self._work.repo].linked_to(linked)
        return repos[self._work.repo]

    async def at(self, commit: str) -> Source:
        """Return a commit of the repository. On a machine that has not seen it yet, it is fetched."""
        if commit not in self._sources:
            self._sources[commit] = await self.repo.mirror.having(commit)
        return self._sources[commit]

    async def base(self) -> Source:
        """Return the commit that defines `setup` and the checks."""
        return await self.at(self._work.branch.base)

    async def origin(self) -> Source:
        """Return the commit that the run began on."""
        return await self.at(self._work.branch.origin)

    async def tip(self) -> Source:
        """Return the commit that the stored changes apply to."""
        return await self.at(self._work.branch.tip)

    async def head(self) -> Source:
        """Return the work as it stands."""
        if self._head is None:
            self._head = await asyncio.to_thread(changes.apply, await self.tip(), self.patch)
        return self._head

    async def merged_tip(self) -> Source:
        """Return the tip with what git itself brings in from a target that is being merged."""
        branch = self._work.branch
        tip = await self.tip()
        if not branch.merge.commit:
            return tip
        target = await self.at(branch.merge.commit)
        ancestor = await self.at(merging.fork_point(tip, target, branch.landed) or tip.commit)
        return (await asyncio.to_thread(merging.merge, ancestor, tip, target)).files

    async def our_commits(self) -> list[str]:
        """Return the ids of the runs' own commits. Where none were stored, they are worked out once."""
        branch = self._work.branch
        if branch.pushed_commits is None:
            branch.pushed_commits = changes.committed_by_us(await self.base(), await self.tip())
        return branch.pushed_commits

    async def without_bot_commits(self) -> Source:
        """Return the branch as it would be without any run's work.

        Changes are judged against this, so that a draft which was pushed earlier is not taken for given.
        """
        key = (self._work.branch.base, self._work.branch.tip)
        if key not in self._without_bot_commits:
            base = await self.base()
            tip = await self.tip()
            ours = await self.our_commits()
            undone = await asyncio.to_thread(changes.before_our_commits, base, tip, ours, self._work.branch.landed)
            real = {path: entry for path, entry in undone.items() if not path.startswith(change_policy.OURS)}
            self._without_bot_commits[key] = changes.with_files(await self.merged_tip(), real)
        return self._without_bot_commits[key]

    async def save_changes(self, head: Source, *, on: str | None = None) -> None:
        """Make this the work as it stands. With `on`, that commit becomes the tip which the changes apply to."""
        if on:
            self._work.branch.tip = on
        elif head.commit == (await self.head()).commit:
            return
        self.patch = await asyncio.to_thread(changes.patch, await self.tip(), head)
        self._head = None if on else head
