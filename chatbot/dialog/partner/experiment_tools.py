"""The design partner can propose an experiment, and put its failing test on a ticket. Nothing here runs anything."""

from typing import Annotated

from pydantic import Field

from agent.tools import Effect, MethodToolset, tool
from chatbot.dialog.posts import experiment_reports
from chatbot.dialog.session import Session
from core.errors import Refused
from core.markdown import code
from core.redaction import redact_all
from pipelines.experiments.state import Experiment, Status, experiment_in

Sentences = Annotated[str, Field(pattern=r"\S", max_length=1000)]


class ExperimentTools(MethodToolset):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.proposed: Experiment | None = None

    @tool(Effect.ENDS)
    async def propose_experiment(
        self,
        question: Sentences,
        method: Sentences,
        details: Annotated[str, Field(max_length=6000)] = "",
        repo: str = "",
    ) -> str:
        """Show the team a card for finding something out by running code in a sandbox with no network, such as whether
        a bug really happens. Whoever runs it sees only these arguments, so put any trace or input in `details`. `repo`
        is needed only if the project has several."""
        commits = self._session.state.commits
        if len(commits) == 1:
            (repo,) = commits
        if repo not in commits:
            raise Refused(f"Say which repository to try it in, in `repo`: {', '.join(commits)}.")
        self.proposed = Experiment(
            question=redact_all(question),
            method=redact_all(method),
            details=redact_all(details).strip("\n"),
            repo=repo,
            commit=commits[repo],
        )
        return "The card is shown. Nothing runs unless a person starts it, and an <event> will bring the result."


async def failing_test_section(session: Session, repo: str, chosen: int | None) -> str:
    """Return the end of a bug ticket that carries an experiment's test. If there is any, the model has to choose."""
    async with session.db.reading() as reader:
        rows = await experiment_reports.of_thread(session, reader, Status.ANSWERED)
    found = {row.id: experiment_in(row) for row in rows if row.project == session.state.project}
    tests = {id: each.failing_test for id, each in found.items() if each.failing_test and each.repo == repo}
    if chosen == 0 or (chosen is None and not tests):
        return ""
    if chosen not in tests:
        choices = ", ".join(f"{id} ({test.path})" for id, test in tests.items()) or "none has one"
        raise Refused(f"Set `experiment` to the one whose failing test shows this bug, or else to 0: {choices}.")
    said = f"This test failed at {code(found[chosen].commit[:7])}. A fix succeeds only if it turns this test green."
    return f"\n\n## The failing test\n\n{said}\n\n{tests[chosen].block}"
