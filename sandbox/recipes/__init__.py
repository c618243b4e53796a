"""Reads a repository's own recipe: how its CI, or its devcontainer, sets it up and checks it. Nothing is run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from core.errors import ThreadsmithError
from sandbox.recipes import actions, azure, containers, gitlab
from sandbox.recipes.commands import Command, commands_of
from sandbox.recipes.jobs import DELIVERS, Job
from sandbox.source import Source

_MAX_FILES = 100


@dataclass(frozen=True)
class Recipe:
    jobs: list[tuple[Job, list[Command]]]
    notes: list[str]


def read_recipe(source: Source) -> Recipe:
    """Return the jobs that gate a pull request or set up a developer. A file that cannot be read leaves a note."""
    recipe = Recipe([], [])
    for path, read in list(_readers(source))[:_MAX_FILES]:
        try:
            jobs = [job for job in read(source, path) if not DELIVERS.match(job.name)]
            recipe.jobs.extend([(job, list(commands_of(job, source))) for job in jobs])
        except ThreadsmithError as error:
            recipe.notes.append(f"{path} was skipped, because it cannot be read: {error}.")
    return recipe


def is_recipe_file(path: str) -> bool:
    return _reader_of(path) is not None


def _readers(source: Source) -> Iterator[tuple[str, Callable[[Source, str], list[Job]]]]:
    paths = [path for path in source.entries if path.endswith((".yml", ".yaml", ".json"))]
    for path in sorted(paths, key=lambda path: (path in containers.DEVCONTAINERS, path)):
        read = _reader_of(path)
        if read:
            yield path, read


def _reader_of(path: str) -> Callable[[Source, str], list[Job]] | None:
    if path.rpartition("/")[0] in actions.FOLDERS and path.endswith((".yml", ".yaml")):
        return actions.read
    if path == gitlab.FILE:
        return gitlab.read
    if azure.FILES.fullmatch(path):
        return azure.read
    if path in containers.DEVCONTAINERS:
        return containers.read
    return None
