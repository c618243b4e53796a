"""Reads a devcontainer, and the services of a Compose file."""

import posixpath
import re
import shlex
from collections.abc import Collection
from io import StringIO

from dotenv.parser import parse_stream

from sandbox.recipes.documents import load, table, text, texts, variables
from sandbox.recipes.jobs import Job, Step
from sandbox.source import Source

DEVCONTAINERS = (".devcontainer/devcontainer.json", ".devcontainer.json")
COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^}]{0,200})|[^}]{0,200})\}")


def read(source: Source, path: str) -> list[Job]:
    config = load(source, path)
    job = Job(path, only_sets_up=True)
    for feature, options in table(config, "features").items():
        name = feature.rpartition("/")[2].partition(":")[0]
        job.add_image(f"{name}:{text(options) or text(table(options).get('version'))}")
    job.add_image(text(config.get("image")))
    for file in texts(config.get("dockerComposeFile")):
        compose_file = posixpath.normpath(posixpath.join(posixpath.dirname(path), file))
        add_compose_services(job, source, compose_file, ())
    env = variables(config.get("containerEnv")) | variables(config.get("remoteEnv"))
    for key in ("onCreateCommand", "updateContentCommand", "postCreateCommand"):
        for command in table(config, key).values() or [config.get(key)]:
            job.steps.append(Step(text(command) or shlex.join(texts(command)), env=env))
    return [job]


def add_compose_services(job: Job, source: Source, path: str, names: Collection[str]) -> None:
    """Add the named services of a Compose file, or all of them, with the values of the committed `.env`."""
    if path not in source.entries:
        return
    dotenv = source.text_or_empty(posixpath.join(posixpath.dirname(path), ".env"))
    values = {line.key: line.value for line in parse_stream(StringIO(dotenv))}

    def filled(template: str) -> str:
        return _VARIABLE.sub(lambda found: (values.get(found[1]) or found[2] or "")[:200], template)

    services = table(load(source, path), "services")
    for host in [name for name in services if name in names] or services:
        service = table(services, host)
        listed = dict(entry.partition("=")[::2] for entry in texts(service.get("environment")))
        env = {name: filled(value) for name, value in (variables(service.get("environment")) or listed).items()}
        job.add_service(filled(text(service.get("image"))), host, env, list(map(filled, texts(service.get("ports")))))
