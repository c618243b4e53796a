"""The `doctor` command tries each connection, side by side, and changes nothing on any service."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial

import typer

from agent.models.probe import probe_models
from chatbot.cli.options import ConfigOption, JsonOption, ProjectOption, RepoOption, print_json, say
from chatbot.config import Config, load_config, no_channels
from chatbot.logs import log_to_stderr
from chatbot.platforms import configured, platform
from chatbot.platforms.chat import Chat
from core.errors import ConfigError, ThreadsmithError
from core.redaction import redact
from core.store.database import Database
from pipelines.environment_check import CheckOutcome, detect_environment, last_report
from pipelines.project import repos_of
from pipelines.settings import ProjectSettings
from sandbox.isolation import isolation_for
from sandbox.settings import SandboxSettings
from trackers.providers import LOCAL, tracker_for
from trackers.tracker import Query

Check = Callable[[], Awaitable[str]]
"""Says what it saw, or raises an error that names the fix."""

_UNUSED_BRANCH = "threadsmith-doctor"


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def doctor(
    config: ConfigOption = None, project: ProjectOption = None, repo: RepoOption = None, as_json: JsonOption = False
) -> None:
    log_to_stderr(logging.WARNING)
    show = (lambda _: None) if as_json else _show
    findings = asyncio.run(examine(load_config(config).only(project, repo), show))
    if as_json:
        print_json([asdict(each) for each in findings])
    raise typer.Exit(0 if all(each.ok for each in findings) else 2)


async def examine(config: Config, show: Callable[[Finding], None]) -> list[Finding]:
    """Run every check, and show each finding as it arrives, so that a slow clone holds up no other."""

    async def run(name: str, check: Check) -> Finding:
        try:
            finding = Finding(name, True, redact(await check()))
        except Exception as error:  # noqa: BLE001 (one check's surprise must not cost the others' findings)
            said = str(error)
            if not isinstance(error, ThreadsmithError):
                said = f"{error!r}. Check its address and settings."
            finding = Finding(name, False, " ".join(redact(said).split()))
        show(finding)
        return finding

    return await asyncio.gather(*(run(name, check) for name, check in _checks(config)))


def _show(finding: Finding) -> None:
    verdict = "ok" if finding.ok else "FAILED"
    say(f"{verdict:<6}  {finding.check}: {finding.detail}")


def _checks(config: Config) -> Iterator[tuple[str, Check]]:
    yield "database", _database
    for name in configured():
        yield name, partial(_chat, name)
    tried: list[object] = []
    for name, project in config.projects.items():
        if project.lacks_channels:
            yield f"{name} channels", partial(_no_channels, name)
        if project.agent not in tried:
            yield f"{name} model", partial(probe_models, project.agent)
        if project.sandbox not in tried:
            yield f"{name} isolation", partial(_isolation, project.sandbox)
        tried += [project.agent, project.sandbox]
        if project.tracker.type != LOCAL:  # the local one is the database
            yield f"{name} tracker", partial(_tracker, project)
        for at in range(len(project.repos)):
            yield f"{name} repository {at + 1}".removesuffix(" 1"), partial(_repository, project, at)


async def _database() -> str:
    db = Database()
    await db.probe()
    return f"{db} opens."


async def _chat(name: str) -> str:
    chat: Chat = platform(name).from_env()
    try:
        advice = await chat.probe()
    finally:
        await chat.disconnect()
    return f"The credentials are accepted. {advice or ''}".strip()


async def _no_channels(project: str) -> str:
    if configured():
        raise ConfigError(no_channels(project))
    return "None is listed. The project needs `channels` once Slack or Teams is set up."


async def _isolation(settings: SandboxSettings) -> str:
    await isolation_for(settings).probe()
    return f"A command runs in {settings.backend}."


async def _tracker(project: ProjectSettings) -> str:
    tracker = tracker_for(project.tracker, Database())
    await tracker.search(Query(limit=1))
    await tracker.probe()
    triggers = "on" if project.has_triggers else "off until `poll_seconds` or `webhook_secret` is set"
    return f"{tracker.address} can be read, and nothing found would stop a filing. Triggers are {triggers}."


async def _repository(project: ProjectSettings, at: int) -> str:
    repo = repos_of(project)[at]
    await repo.host.find(_UNUSED_BRANCH)
    await repo.mirror.refresh()
    source = await repo.mirror.latest()
    await repo.mirror.check_push(_UNUSED_BRANCH)
    checks = detect_environment(source, project).checks
    if not checks:
        raise ConfigError(f"No checks were detected in {repo.url}, so no run could succeed. Set `verify`.")
    said = f"{repo.url} can be read and pushed to. Runs will check with: {'; '.join(checks)}."
    report = last_report(repo)
    if report is None:
        return f"{said} That has not been tried: run `threadsmith check`."
    last = f"The last `threadsmith check`, of {report.commit[:10]} on {report.at:%Y-%m-%d}, was"
    if report.outcome is not CheckOutcome.GREEN:
        raise ConfigError(f"{said} {last} not green ({report.outcome}). Mend what it names, and run it again.")
    return f"{said} {last} green."
