"""The tools with which a run reads its project's other repositories. It changes only its own."""

from pydantic import PositiveInt

from agent.code_tools import CodeTools
from agent.tools import MethodToolset, Toolset, tool
from core.errors import NotFound, Refused
from pipelines.runs.context import RunContext


def toolsets(run: RunContext) -> list[Toolset]:
    return [OtherRepos(run)] if len(run.project.repos) > 1 else []


class OtherRepos(MethodToolset):
    """Reads another repository at the commit that the run is checked against, or else at its base branch."""

    def __init__(self, run: RunContext) -> None:
        self._run = run

    @tool()
    async def list_other_repo(self, repo: str = "", path: str = "") -> str:
        """List a folder of another repository of this project. With no `repo`, name those repositories."""
        if not repo:
            return ", ".join(self._names())
        return await (await self._tools(repo)).list_files(path)

    @tool()
    async def search_other_repo(self, repo: str, pattern: str, path: str = "") -> str:
        """Search another repository of this project for a regular expression."""
        return await (await self._tools(repo)).search_code(pattern, path)

    @tool()
    async def read_other_repo(
        self, repo: str, path: str, start_line: PositiveInt = 1, end_line: PositiveInt | None = None
    ) -> str:
        """Read a file of another repository of this project, such as a library or a service that this one uses."""
        return await (await self._tools(repo)).read_file(path, start_line, end_line)

    def _names(self) -> list[str]:
        return [name for name in self._run.project.repos if name != self._run.state.work.repo]

    async def _tools(self, name: str) -> CodeTools:
        run = self._run
        if name not in self._names():
            raise NotFound(f"The other repositories are: {', '.join(self._names())}.")
        other = run.project.repos[name]
        if await other.is_hidden_from(run.repo):
            raise Refused(f"{name} is hidden from people who can read this repository, so this run cannot read it.")
        commit = run.state.work.links.get(name) or (await other.mirror.latest()).commit
        return CodeTools({name: await other.mirror.having(commit)}, run.project.index)
