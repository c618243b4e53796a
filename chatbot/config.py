"""This module reads `threadsmith.yml`."""

import os
import re
from collections.abc import Mapping
from contextlib import chdir, suppress
from pathlib import Path
from typing import Annotated, Any, Self, cast, get_args

from pydantic import JsonValue, PositiveFloat, PositiveInt, PrivateAttr, StringConstraints, ValidationError
from pydantic_core import from_json

from agent.settings import AgentSettings
from chatbot import DEFAULT_CONFIG
from chatbot.config_places import dotted, field_at, problem
from chatbot.environment import read_env, read_text, use
from core.errors import ConfigError, NotFound
from core.hashing import digest
from core.redaction import holds_secret, keep_secret
from core.settings import Settings
from core.strict_yaml import Place, Unreadable, load
from pipelines.settings import ProjectSettings
from trackers.providers import LOCAL, host_of, settled, type_of

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_SIGN_IN = re.compile(r"https?://([^/]*)@", re.IGNORECASE)
_MAX_PROBLEMS = 5


class Config(Settings):
    agent: AgentSettings = AgentSettings()
    """The model and its limits."""
    projects: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")], ProjectSettings] = {}
    """By name."""
    installation: str = ""
    """Servers with the same name share their work. Default: all on one database URL, else those of one file."""
    max_runs: PositiveInt = 4
    """Runs that one process works on at a time."""
    max_disk_gb: PositiveFloat = 20
    """For mirrors, indexes, dependencies and workspaces together. Past it, the least recently used are deleted."""
    _left_out: dict[str, ProjectSettings] = PrivateAttr(default_factory=dict)

    @property
    def all_projects(self) -> dict[str, ProjectSettings]:
        """Return the projects, with those of the file that `only` left out."""
        return self._left_out | self.projects

    def only(self, project: str | None, repo: Path | None) -> Self:
        """Return the config with just the project that a command's options name.

        A repository outside the config makes its own.
        """
        if project and repo:
            raise ConfigError("Give --project or --repo, not both.")
        if project and project not in self.projects:
            raise ConfigError(f"There is no project {project}. The config has: {', '.join(self.projects) or 'none'}.")
        if repo or not self.projects:
            root = root_of(repo or Path())
            project = next((name for name, p in self.projects.items() if root in (r.url for r in p.repos)), None)
            if project is None:
                own = _connected(ProjectSettings.model_validate({"repos": [root], "agent": self.agent}))
                return self._with_just(name_for(root), own)
        if project:
            return self._with_just(project, self.projects[project])
        return self

    def _with_just(self, name: str, project: ProjectSettings) -> Self:
        narrowed = self.model_copy(update={"projects": {name: project}})
        narrowed._left_out = self.all_projects
        return narrowed

    @property
    def sole(self) -> ProjectSettings:
        if len(self.projects) > 1:
            raise ConfigError(f"Say which project with --project: {', '.join(self.projects)}.")
        return next(iter(self.projects.values()))


def load_config(given: Path | None) -> Config:
    """Load the file that was given, or else the one in the current folder, if any. A `.env` beside it is read first."""
    path = given or DEFAULT_CONFIG
    misnamed = path.parent / f"{path.stem}.yaml"
    if not given and not path.exists() and misnamed.exists():
        raise ConfigError(f"{misnamed} would not be read. Rename it to {path}, or give it with --config.")
    variables = read_env(path.parent / ".env")
    text = read_text(path) if given or path.exists() else ""
    try:
        with chdir(path.parent):  # paths in the file start from its folder
            config = _parsed(text, variables)
    except ConfigError as error:
        hint = ""
        if "\xa0" in text:
            hint = " The file holds no-break spaces, as text from a web page does. Retype them."
        raise ConfigError(f"{path}: {' '.join(str(error).split())}{hint}") from None
    usual = "database" if os.environ.get("THREADSMITH_DATABASE_URL") else digest(str(located(path)))
    return config.model_copy(update={"installation": config.installation or usual})


def located(path: Path) -> Path:
    """Return where a config is, by whichever way it was reached.

    A link to the file stays, as it may be pointed elsewhere.
    """
    return path.parent.resolve() / path.name


def root_of(folder: Path) -> str:
    """Return the top folder of the git repository that holds this one."""
    from sandbox.source import Source

    try:
        repository = Source(folder.absolute()).repository
    except NotFound:
        raise ConfigError(f"{folder.absolute()} has no commit yet. Commit something first.") from None
    return str(Path(repository.workdir or repository.path).resolve())


def no_channels(project: str) -> str:
    """Return what the operator is told of a project that lacks `channels`."""
    return (
        f"{project} has no `channels`, so nobody can use it in chat. Add `channels: [ID]` to it in the config: "
        "mention the bot in a channel, and it gives the line. `channels: all` opens it to the whole workspace, "
        "and `channels: []` says that it is not for chat."
    )


def name_for(repository: str) -> str:
    """Return a project's name, from its repository's path or address."""
    return re.sub(r"[^\w.-]", "-", Path(repository).name.removesuffix(".git")).lstrip(".-") or "project"


def _parsed(text: str, variables: Mapping[str, str]) -> Config:
    try:
        data, lines = load(text, _unquoted)
    except Unreadable as error:  # a password may start as an alias or a tag does
        raise ConfigError(re.sub(r"(?<=: )([*!])\S+", r"\1…", str(error))) from None
    try:
        expanded = _expanded({} if data is None else data, (), variables)
        config = Config.model_validate(_with_inherited_agents(expanded))
    except ValidationError as error:
        problems = dict.fromkeys(problem(Config, each, lines) for each in error.errors())
        raise ConfigError(" ".join(list(problems)[:_MAX_PROBLEMS])) from None
    projects = {}
    for name, project in config.projects.items():
        line = lines.get(("projects", name, "channels"))
        if line and not project.channels and re.search(r"channels: +#\w", text.splitlines()[line - 1]):
            raise ConfigError(f"line {line}: # starts a comment, so no channel would be open. Write [C0123456].")
        try:
            projects[name] = _connected(project)
        except ConfigError as error:
            raise ConfigError(f"projects.{name}: {error}") from None
    return config.model_copy(update={"projects": projects})


def _unquoted(text: str, place: Place) -> JsonValue:
    """Read an unquoted value.

    It stays text, for its setting to convert: `007` is an id here and a number there. What we pass on as JSON is typed.
    """
    if text.lower() in ("", "~", "null"):
        return None
    field = field_at(Config, place)[0]
    if field and JsonValue in get_args(field.annotation):
        with suppress(ValueError):
            return cast(JsonValue, from_json(text.lower(), allow_inf_nan=False))
    return text


def _connected(project: ProjectSettings) -> ProjectSettings:
    repos = []
    for repo in project.repos:
        if not host_of(repo.url):
            local = os.path.expanduser(repo.url.removeprefix("file://"))  # noqa: PTH111 (leaves an unknown user be)
            repo = repo.model_copy(update={"url": str(Path(local).resolve())})
        repos.append(repo)
    own = project.tracker
    holder = type_of(repos[0])
    if not own.url and holder and own.type not in (None, LOCAL, holder):  # its token would go to the repository's host
        raise ConfigError(f"The {type_of(own)} tracker needs a `url`, since the repository is not on its host.")
    tracker, repos = settled(own, repos)
    return project.model_copy(update={"tracker": tracker, "repos": repos})


def _expanded(value: Any, place: Place, variables: Mapping[str, str]) -> Any:
    """Return the value with `${NAME}` filled in (`$${NAME}` stays), and without the settings that are left empty."""

    def variable(found: re.Match[str]) -> str:
        if not (found[1] or found[2] in variables):
            raise ConfigError(f"{dotted(place)} needs {found[2]}. Set it in the environment or in .env.")
        if found[1]:
            return found[0][1:]
        if place[2:3] == ("mcp",) and place[4:5] in (("env",), ("headers",)):
            keep_secret(variables[found[2]].strip())
        return use(found[2], variables[found[2]].strip())

    if isinstance(value, dict):
        kept = {key: each for key, each in value.items() if each is not None or not _is_unset((*place, key))}
        return {key: _expanded(each, (*place, key), variables) for key, each in kept.items()}
    if isinstance(value, list):
        return [_expanded(each, (*place, at), variables) for at, each in enumerate(value)]
    if not isinstance(value, str):
        return value
    text = _VARIABLE.sub(variable, value)
    is_shown = any(str(part).endswith("url") or part == "repos" for part in place[-2:])
    who = _SIGN_IN.match(text)
    if is_shown and who and (":" in who[1] or holds_secret(who[1])):
        raise ConfigError(f"{dotted(place)} holds a password, and addresses get shown. Use `token` or `api_key`.")
    return text


def _is_unset(place: Place) -> bool:
    """Return whether nothing written here means the default.

    Where null is a value, or the key is unknown, it does not.
    """
    field, rest = field_at(Config, place)
    return field is not None and not rest and type(None) not in get_args(field.annotation)


def _with_inherited_agents(data: Any) -> Any:
    if not isinstance(data, dict) or not isinstance(data.get("agent"), dict):
        return data
    shared = data["agent"]
    server = Config.model_validate({"agent": shared}).agent.model_dump(include={"provider", "base_url"})
    if not isinstance(data.get("projects"), dict):
        return data
    for project in data["projects"].values():
        if not isinstance(project, dict):
            continue
        own = project.get("agent", {})
        if isinstance(own, dict):
            # A key and an address are meant for one server.
            moves = any(own.get(key, usual) != usual for key, usual in server.items())
            inherited = {key: each for key, each in shared.items() if not (moves and key in ("api_key", "base_url"))}
            project["agent"] = _merged(inherited, own)
    return data


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), each) for key, each in above.items()}
