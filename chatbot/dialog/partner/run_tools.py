"""This tool lets the design partner see how its project's runs stand."""

from agent.pull_request_tools import describe_ci, describe_discussion
from agent.tools import MethodToolset, tool
from chatbot.dialog.partner.ticket_tools import fit_for_chat
from core.markdown import clip
from core.store.database import Database
from core.templates import wrap_untrusted
from pipelines.project import Project
from pipelines.reporting import status_text
from pipelines.runs.service import Runs
from pipelines.runs.state import RunState
from pipelines.runs.view import RunView
from pipelines.specs.ticket_fields import reference


class RunTools(MethodToolset):
    def __init__(self, db: Database, runs: Runs, project: Project) -> None:
        self._db = db
        self._runs = runs
        self._project = project

    @tool()
    async def read_run(self, ticket: str | int) -> str:
        """How a ticket's latest run stands now: its open question or its ending, its pull request, CI and review."""
        found = await fit_for_chat(self._project.tracker, ticket)
        async with self._db.transaction() as tx:
            row = await self._runs.latest(tx, self._project, found.id)
        if row is None:
            return f"{reference(found.id)} has had no run."
        state = RunView(row).state
        parts = [f"{reference(found.id)} is {status_text.describe(row, state)}."]
        if state.position.question:
            parts.append(wrap_untrusted(clip(state.position.question.text, 6000), "open_question"))
        if state.position.ending and state.position.ending.why:
            parts.append(wrap_untrusted(clip(state.position.ending.why, 3000), "ending"))
        review = state.review
        findings = [f"{review.criterion(each.criterion)}: {each.verdict}. {each.evidence}" for each in review.findings]
        if findings:
            parts.append(wrap_untrusted("\n".join(findings), "model_review"))
        return "\n\n".join([*parts, *await self._pull_request(state)])

    async def _pull_request(self, state: RunState) -> list[str]:
        repo = self._project.repos.get(state.work.repo)
        if not (repo and state.work.delivery.pull):
            return ["It has no pull request."]
        pull = await repo.host.find(state.work.branch.name) or state.work.delivery.pull
        draft = ", as a draft" if pull.is_draft else ""
        heading = f"Its pull request {pull.url or pull.id} in {repo.name} is {pull.state}{draft}."
        return [heading, await describe_ci(repo.host, pull), *await describe_discussion(repo.host, pull)]
