"""The `serve` command starts the server."""

import asyncio
import logging
import sys
from typing import Annotated

import typer

from chatbot import DEFAULT_CONFIG
from chatbot.cli.options import ConfigOption, ProjectOption, RepoOption
from chatbot.roles import BOTH_ROLES, Role


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 accepts requests from other machines.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 3000,
    only: Annotated[Role | None, typer.Option(help="Take one role, and leave the other to other servers.")] = None,
    config: ConfigOption = None,
    project: ProjectOption = None,
    repo: RepoOption = None,
) -> None:
    from chatbot import server
    from chatbot.config import load_config
    from chatbot.installations import installation_of
    from chatbot.logs import log_to_stderr

    log_to_stderr(logging.INFO, as_json=not sys.stderr.isatty())
    whole = load_config(config)
    chosen = whole.only(project, repo)
    installation = installation_of(whole, config or DEFAULT_CONFIG)
    if project or repo:  # it cannot do the other projects' work, so it must not share their queue
        installation += f":{chosen.sole.repos[0].url}"
    roles = {only} if only else BOTH_ROLES
    asyncio.run(server.serve(chosen.model_copy(update={"installation": installation}), host, port, roles))
