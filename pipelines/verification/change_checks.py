"""Runs an environment's checks on a change, and on the variants of it that the keystone makes."""

from collections.abc import Sequence
from dataclasses import replace

from pipelines.verification import change_policy, check_runner
from pipelines.verification.change import Change
from pipelines.verification.environment import Environment
from pipelines.verification.results import CheckResult
from sandbox import changes
from sandbox.dependencies import Dependencies
from sandbox.source import Source
from sandbox.workspaces import WorkspaceFactory


class ChangeChecks:
    def __init__(
        self, workspaces: WorkspaceFactory, environment: Environment, installed: Dependencies, change: Change
    ) -> None:
        self.workspaces = workspaces
        self.environment = environment
        self.base = change.base
        # Our own records are not the coder's to answer for.
        records = [path for path in change.allowed.entries if path.startswith(change_policy.RECORDS)]
        self.head = changes.with_paths_from(change.allowed, records, of=change.base)
        # What `setup` built from the old code is withheld, so that a check passes only if it builds the new.
        self.installed = replace(installed, withheld=tuple(workspaces.outdated(installed, self.head)))

    async def run(self, source: Source, commands: Sequence[str]) -> list[CheckResult]:
        return await check_runner.run_checks(self.workspaces, source, self.installed, commands)

    async def run_with_old_build(self, source: Source, commands: Sequence[str]) -> list[CheckResult]:
        return await check_runner.run_checks(self.workspaces, source, replace(self.installed, withheld=()), commands)
