"""The `find` and `index` commands search and build the code map."""

import asyncio
import gc
import os
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from chatbot.cli.options import ConfigOption, JsonOption, ProjectOption, RepoOption, print_json, say, sources
from core.encoding import decode
from core.errors import ConfigError
from core.home import home
from sandbox.index.code_index import CodeIndex, Indexed
from sandbox.index.hits import Hit
from sandbox.source import Source

RevOption = Annotated[str | None, typer.Option("--rev", help="A commit, branch or tag. Default: the latest commit.")]


def find(
    query: Annotated[list[str], typer.Argument(help="A question or an issue's text; - reads standard input.")],
    rev: RevOption = None,
    top: Annotated[int, typer.Option("--top", min=1, help="How many files to list.")] = 10,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    project: ProjectOption = None,
    repo: RepoOption = None,
) -> None:
    """Rank the committed files that a question or an issue is about. Uses no model."""
    _hurry()
    text = " ".join(query)
    if query == ["-"]:
        text = decode(sys.stdin.buffer.read()).text
    if not text.strip():
        raise ConfigError("The query is empty. Give a few words, or - and an issue's text on standard input.")
    searched = sources(config, project, repo, rev)
    found = [(hit, source) for source in searched for hit in asyncio.run(_find(source, text, top))]
    found = sorted(found, key=lambda each: -each[0].score)[:top]
    if as_json:
        print_json([asdict(hit) | {"repo": _name(source)} for hit, source in found])
        return
    if not found:
        print("No file matches.", file=sys.stderr)
    for hit, source in found:
        say(f"{_name(source)}: {hit.path}" if len(searched) > 1 else hit.path)
        for line in hit.lines:
            say(f"{line.number:>7}  {line.text}")


def index(
    rev: RevOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    project: ProjectOption = None,
    repo: RepoOption = None,
) -> None:
    """Build or refresh the code map. Only what is new since the last time is read."""
    _hurry()
    code = CodeIndex(home() / "index")
    done = [(source, asyncio.run(_refresh(code, source))) for source in sources(config, project, repo, rev)]
    if as_json:
        print_json([{"repo": _name(source), "commit": source.commit} | asdict(counts) for source, counts in done])
        return
    for source, counts in done:
        print(
            f"{_name(source)} at {source.commit[:10]}: {counts.files:,} files and {counts.commits:,} commits, "
            f"{counts.added:,} of them newly read."
        )


def _hurry() -> None:
    """Turn off numpy's threads and the search for cycles, since most of a warm command is starting and stopping."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()


async def _find(source: Source, query: str, top: int) -> list[Hit]:
    code = CodeIndex(home() / "index")
    await _refresh(code, source)
    return await code.find(source, query, top)


async def _refresh(code: CodeIndex, source: Source) -> Indexed:
    def show(done: int, total: int) -> None:
        end = "\r" if sys.stderr.isatty() and done < total else "\n"
        print(f"Indexing: {100 * done // total}%", end=end, file=sys.stderr, flush=True)

    return await code.refresh(source, show)


def _name(source: Source) -> str:
    """Name a repository. A mirror's folder is named by a digest, so a bare repository goes by its origin."""
    repository = source.repository
    origin = next(iter(repository.config.get_multivar("remote.origin.url")), None)
    return (repository.workdir or origin or repository.path).rstrip("/").rpartition("/")[2].removesuffix(".git")
