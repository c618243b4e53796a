"""Runs the project's checks, as the base commit or the config defines them, in checkouts that no coder has touched."""

import asyncio
import shlex
from collections.abc import Sequence

from core.hashing import digest
from core.redaction import redact
from pipelines.pipeline import TEST
from pipelines.runs.context import RunContext
from pipelines.verification.results import CheckResult
from sandbox import changes
from sandbox.dependencies import Dependencies, SetupFailed
from sandbox.isolation import Completed
from sandbox.reports import Report, excerpt
from sandbox.source import Source
from sandbox.toolchains import detect, is_dependency_file
from sandbox.toolchains.locks import locks_of, relock_command


async def prepare_environment(run: RunContext, touched: Sequence[str]) -> None:
    """Settle which checks apply to these paths, and how each fares before the change."""
    state, settings = run.state, run.settings
    toolchain = await asyncio.to_thread(detect, await run.worktree.at(state.work.branch.base), settings, touched)
    validators = [shlex.join([f"./{script}", *args]) for script, args in state.work.environment.validators.items()]
    state.work.environment.toolchain, state.work.environment.setup, state.work.environment.touched = (
        toolchain.description,
        toolchain.setup,
        list(touched),
    )
    if (commands := list(dict.fromkeys([*toolchain.checks, *validators]))) != state.work.environment.checks:
        state.work.environment.checks, state.work.evidence.verification = commands, None
    conditions = digest(repr((settings.setup, sorted(settings.setup_env), settings.env, settings.sandbox)))
    if state.work.environment.conditions_digest not in (
        "",
        conditions,
    ):  # or the change gets the credit, or the blame, for a new setting
        state.work.environment.baseline, state.work.evidence.red_on_old_code, state.work.evidence.verification = (
            {},
            {},
            None,
        )
    state.work.environment.conditions_digest = conditions
    installed = await dependencies(run, None)
    if TEST in run.pipeline.names and (
        new := [each for each in state.work.environment.checks if each not in state.work.environment.baseline]
    ):
        results = await run_on(run, await run.worktree.at(state.work.branch.base), installed, new)
        state.work.environment.baseline |= {result.command: result for result in results}


async def dependencies(run: RunContext, head: Source | None) -> Dependencies:
    """Setup has the network, so it sees only the base commit and the dependency files that the plan names."""
    base = await run.worktree.at(run.state.work.branch.base)
    source, setup = _as_planned(run, base, head) if head else base, run.state.work.environment.setup
    if source.commit != base.commit:  # a project's first dependency gives it its first setup
        setup = (await asyncio.to_thread(detect, source, run.settings, run.state.work.environment.touched)).setup
    return await run.repo.workspace_factory.dependencies(source, setup)


async def relock(run: RunContext) -> None:
    """Once a manifest of the plan has changed, its lock file is what the project's own tool makes of that."""
    base, head = await run.worktree.at(run.state.work.branch.base), await run.worktree.head()
    locks = locks_of(base, run.plan.paths)
    edited = [lock for manifest, lock in locks.items() if head.entry(manifest) != base.entry(manifest)]
    paths = [*locks, *locks.values()]

    def of(source: Source) -> str:
        return digest(*(str(source.entry(path)) for path in paths))

    if not (edited or run.state.work.environment.locked_digest) or run.state.work.environment.locked_digest == of(head):
        return
    source = changes.with_paths_from(_as_planned(run, base, head), locks.values(), of=base)
    if edited:
        source = await run.repo.workspace_factory.regenerated(source, relock_command(source, edited))
    for lock in edited:
        if redact(text := source.text_or_empty(lock)) != text:
            raise SetupFailed(f"Updating {lock} wrote a value of `setup_env` into it. Update it on the base branch.")
    await run.worktree.save_changes(changes.with_paths_from(head, paths, of=source))
    run.state.work.environment.locked_digest = of(source)


def _as_planned(run: RunContext, base: Source, head: Source) -> Source:
    return changes.with_paths_from(base, filter(is_dependency_file, run.plan.paths), of=head)


async def run_on(
    run: RunContext, source: Source, installed: Dependencies, commands: Sequence[str]
) -> list[CheckResult]:
    async with run.repo.workspace_factory.fresh(source, installed) as workspace:
        return [_result(command, *await workspace.run_check(command)) for command in commands]


def _result(command: str, done: Completed, report: Report) -> CheckResult:
    """A runner that reports failures is red, whatever became of its exit code."""
    passed = done.exit_code == 0 and not report.failures
    return CheckResult(
        command=command,
        passed=passed,
        ran=report.ran,
        skipped=report.skipped,
        failed=[] if passed else list(report.failed),
        output="" if passed else excerpt(done.output.strip()),
        timed_out=done.timed_out,
        failures=report.failures,
        output_digest="" if passed else report.digest,
        exited_zero=done.exit_code == 0,
    )
