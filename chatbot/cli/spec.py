"""The `spec` commands work on phase specs."""

import json
from pathlib import Path
from typing import Annotated

import typer

from core.encoding import decode

spec = typer.Typer(help="Work with phase specs.", no_args_is_help=True)


@spec.command()
def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Phase specs in YAML.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print each verdict, and each accepted spec.")] = False,
) -> None:
    """Validate phase specs. Exits 1 if any is refused."""
    verdicts = [{"file": str(file), **_verdict(file)} for file in files]
    for verdict in verdicts:
        if not verdict["ok"]:
            typer.echo(f"{verdict['file']}: {verdict['error']}", err=True)
        elif not as_json:
            read_as = f", read as {verdict['encoding']}" if "encoding" in verdict else ""
            typer.echo(f"{verdict['file']}: ok{read_as}")
    if as_json:
        typer.echo(json.dumps(verdicts, indent=2))
    if not all(verdict["ok"] for verdict in verdicts):
        raise typer.Exit(1)


def _verdict(file: Path) -> dict[str, object]:
    from pipelines.specs.phase_spec import MAX_FILE_CHARACTERS, SpecError, read_spec

    try:
        with file.open("rb") as opened:
            decoded = decode(opened.read(4 * (MAX_FILE_CHARACTERS + 2)))  # no character takes more than four bytes
        if decoded.fault:
            raise SpecError(f"The file {decoded.fault}")
        verdict: dict[str, object] = {"ok": True, "spec": read_spec(decoded.text).model_dump(exclude_defaults=True)}
        if decoded.note:
            verdict["encoding"] = decoded.name
        return verdict
    except SpecError as error:
        problem = str(error)
    except OSError as error:
        problem = f"The file cannot be read: {error.strerror}."
    return {"ok": False, "error": problem}
