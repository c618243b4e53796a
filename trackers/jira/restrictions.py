"""This module finds which of a Jira issue's comments and files are kept to some of its readers."""

from collections.abc import Iterator
from typing import Any

from trackers.api import at
from trackers.jira.history import user_in

DESK_PROPERTY = "sd.public.comment"


def properties_of(comment: Any) -> dict[str, Any]:
    return {each["key"]: each["value"] for each in comment.get("properties") or ()}


def is_restricted(comment: Any) -> bool:
    """Return whether a comment is kept to a group or a role, or is a service desk's internal note."""
    has_property = at(properties_of(comment), DESK_PROPERTY, "internal") in (True, "true")  # Data Center's only sign
    return has_property or comment.get("jsdPublic") is False or bool(comment.get("visibility"))


def open_files(files: list[Any], description: Any, comments: list[Any]) -> list[Any]:
    """Return the files that belong to no restricted comment.

    Jira lists all files on the issue, and a comment refers to one by name at best. Where a restricted comment does not
    say which file it holds, any of its author's may be that one, unless an open text names it.
    """
    names = {file["filename"] for file in files}
    open_texts = [description, *(each["body"] for each in comments if not is_restricted(each))]
    shown = {name for text in open_texts for name in _files_in(text, names)}
    withheld: set[str | None] = set()
    for comment in filter(is_restricted, comments):
        held = set(_files_in(comment["body"], names))
        withheld |= held
        if held - names:
            authors = {user_in(comment.get(role)).id for role in ("author", "updateAuthor")}
            withheld |= {file["filename"] for file in files if user_in(file.get("author")).id in authors} - shown
    return [file for file in files if file["filename"] not in withheld]


def _files_in(body: Any, names: set[str]) -> Iterator[str | None]:
    """Yield the name of each file in wiki markup or in a document, which may give none."""
    if isinstance(body, str):
        yield from (name for name in names if any(form in body for form in (f"!{name}!", f"!{name}|", f"^{name}")))
    elif body:
        if body["type"] in ("media", "mediaInline"):
            yield at(body, "attrs", "alt")
        for node in body.get("content") or ():
            yield from _files_in(node, names)
