"""The `demo` command tells the whole story on a sample repository. Only the model's replies are recorded."""

import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.console import Console
from rich.syntax import Syntax
from sqlalchemy import select

from chatbot.cli.chat import talking
from chatbot.cli.keyboard import read_line
from chatbot.config import Config
from chatbot.demo.recording import APPROVE, LINES, RecordedModel, sample_repository
from core.errors import ThreadsmithError
from core.store.tables import RunRow
from pipelines.runs.outcomes import Outcome
from pipelines.runs.view import RunView
from sandbox.git import git

_INTRODUCTION = (
    "This demo needs no account and no key. The model's replies are recorded. Everything else is real: "
    "the database, git, the isolation, the tests and the branch. It all lives in a temporary folder.\n"
)


def demo(yes: Annotated[bool, typer.Option("--yes", help="Approve both cards without asking.")] = False) -> None:
    with TemporaryDirectory(prefix="threadsmith-demo-", ignore_cleanup_errors=True) as folder:
        os.environ["THREADSMITH_HOME"] = f"{folder}/home"
        os.environ.pop("THREADSMITH_DATABASE_URL", None)
        asyncio.run(_play(Path(folder) / "shop", yes))


async def _play(repository: Path, yes: bool) -> None:
    console = Console(highlight=False)
    console.print(_INTRODUCTION)
    await sample_repository(repository)
    async with talking(Config().only(None, repository), RecordedModel(), "demo") as (app, say):
        await app.project.repos[repository.name].workspace_factory.isolation.probe()
        for line in LINES:
            if line == APPROVE and not yes and not await _is_approved():
                await say("reject")
                console.print("The recording goes no further. To approve without being asked, add --yes.")
                return
            console.print(f"> {line}\n", style="bold")
            await say(line)
        run = await app.db.first(
            select(RunRow).filter_by(tracker=app.project.tracker.address).order_by(RunRow.id.desc())
        )
    state = RunView(run).state if run else None
    if not (state and state.position.ending and state.position.ending.outcome is Outcome.SUCCESS):
        raise ThreadsmithError("The demo's run did not succeed on this machine. The reason is above.")
    diff = await git(
        "diff", "--no-color", "--no-ext-diff", f"HEAD...{state.work.branch.name}", "--", ":!.agentsmith", cwd=repository
    )
    console.print(
        f"The change on {state.work.branch.name}:\n", Syntax(diff.decode(), "diff", theme="ansi_dark", word_wrap=True)
    )
    launcher = os.environ.get("THREADSMITH_LAUNCHER", "threadsmith")
    console.print(
        f"To try it on your own repository, with a real model:\n\n  ANTHROPIC_API_KEY=… {launcher} chat --repo PATH"
    )


async def _is_approved() -> bool:
    answer = await read_line("Approve? [Y/n] ")
    return answer is not None and answer.strip().lower() in ("", "y", "yes", "1", APPROVE)
