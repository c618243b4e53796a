"""This module defines the options that most commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chatbot import DEFAULT_CONFIG
from core.markdown import plain

if TYPE_CHECKING:
    from sandbox.source import Source

ConfigOption = Annotated[Path | None, typer.Option("--config", help=f"Default: {DEFAULT_CONFIG}, if it is here.")]
ProjectOption = Annotated[str | None, typer.Option("--project", help="A project of the config. Default: its only one.")]
RepoOption = Annotated[Path | None, typer.Option("--repo", help="A git repository. Default, with no config: this one.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def say(text: str) -> None:
    print(plain(text))


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, ensure_ascii=False, default=str))


def sources(config: Path | None, project: str | None, repo: Path | None, rev: str | None) -> "list[Source]":
    """Return the repositories that the options name, at `rev`. A local one is read in place, with no config loaded."""
    from sandbox.source import Source

    if repo or not (config or project or DEFAULT_CONFIG.exists()):
        return [Source(repo or Path(), rev or "HEAD")]

    import asyncio

    from chatbot.config import load_config
    from pipelines.project import repos_of

    async def mirrored() -> list[Source]:
        repos = repos_of(load_config(config).only(project, None).sole)
        await asyncio.gather(*(each.mirror.refresh() for each in repos))
        return [each.mirror.at(rev) if rev else await each.mirror.latest() for each in repos]

    return asyncio.run(mirrored())
