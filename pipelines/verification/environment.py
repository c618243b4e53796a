"""Works out how a repository is set up and checked."""

from collections.abc import Sequence

from core.hashing import digest
from core.stored import Stored
from sandbox.needs import NO_NEEDS, CheckKind, Needs
from sandbox.settings import CodeSettings
from sandbox.source import Source
from sandbox.toolchains import detect


class Environment(Stored, frozen=True):
    """An environment says how one repository is set up and checked."""

    touched: list[str] = []
    """The paths that the toolchain and the checks were chosen for."""
    toolchain: str = ""
    setup: str | None = None
    checks: list[str] = []
    needs: Needs = NO_NEEDS
    """The runtimes, services and variables, each of the first two with its origin."""
    setup_origin: str = ""
    origins: dict[str, str] = {}
    """Where each check came from, by its command."""
    kinds: dict[str, CheckKind] = {}
    not_checked: dict[str, str] = {}
    """CI's checks that do not run here, with the reason."""
    notes: list[str] = []
    """What else a person should know, such as a workflow that could not be read."""
    follows_recipe: bool = True
    """False once the commands of the repository's CI have failed here, so that the detected ones stand in."""
    conditions_digest: str = ""
    """A digest of the settings that can change what a check finds."""

    def kind_of(self, command: str) -> CheckKind:
        return self.kinds.get(command, CheckKind.TEST)

    @property
    def checks_digest(self) -> str:
        """Return a digest that is equal for two environments that run the same checks under the same settings."""
        return digest(self.conditions_digest, *self.checks)


def detect_environment(
    source: Source, settings: CodeSettings, touched: Sequence[str] = (), extra_checks: Sequence[str] = ()
) -> Environment:
    """Return the environment for these paths, or for the whole repository if none is given. It runs nothing."""
    toolchain = detect(source, settings, touched)
    conditions = (settings.setup, sorted(settings.setup_env), settings.env, settings.sandbox)
    return Environment(
        touched=list(touched),
        toolchain=toolchain.description,
        setup=toolchain.setup,
        checks=list(dict.fromkeys([*toolchain.checks, *extra_checks])),
        conditions_digest=digest(repr(conditions)),
    )
