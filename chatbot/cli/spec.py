"""The `spec` commands work on phase specs."""

import json
from pathlib import Path
from typing import Annotated

import typer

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
            typer.echo(f"{verdict['file']}: ok")
    if as_json:
        typer.echo(json.dumps(verdicts, indent=2))
    if not all(verdict["ok"] for verdict in verdicts):
        raise typer.Exit(1)


def _verdict(file: Path) -> dict[str, object]:
    from pipelines.specs.phase_spec import MAX_FILE_CHARACTERS, SpecError, read_spec

    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(MAX_FILE_CHARACTERS + 1)
        return {"ok": True, "spec": read_spec(text).model_dump(exclude_defaults=True)}
    except SpecError as error:
        problem = str(error)
    except UnicodeDecodeError:
        problem = "The file is not UTF-8 text. Save it as UTF-8."
    except OSError as error:
        problem = f"The file cannot be read: {error.strerror}."
    return {"ok": False, "error": problem}
