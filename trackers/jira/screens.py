"""This module reads a project's issue types, and the fields that each one's create screen takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from core.errors import Refused
from trackers.issues import issue_type
from trackers.jira.api import JiraApi
from trackers.settings import TrackerSettings
from trackers.tracker import Kind

_TYPES = {Kind.BUG: ("Bug",), Kind.PHASE: ("Story",), Kind.EPIC: ("Epic", "Workstream"), Kind.TASK: ()}
_ALWAYS_SENT = ("project", "issuetype", "summary", "description", "reporter")


@dataclass(frozen=True)
class Screen:
    """A create screen lists the fields that a new issue of one type may have. Jira refuses any other."""

    type_id: str
    type_name: str
    fields: Mapping[str, Any]


class Screens:
    def __init__(self, api: JiraApi, settings: TrackerSettings) -> None:
        self._api = api
        self._settings = settings
        self._path = f"issue/createmeta/{api.place.project}/issuetypes"

    async def for_kind(self, kind: Kind) -> Screen:
        """Return the screen that this kind is filed on, or refuse if filing there would lose something."""
        screen = await self._screen(self._type_for(kind, await self._types()))
        self._check_holds_ticket(screen)
        if self._settings.fields.keys() - screen.fields.keys():
            self._check_fields_are_known(await self._all())
        return screen

    async def probe(self) -> None:
        screens = await self._all()
        self._check_fields_are_known(screens)
        sent = {*_ALWAYS_SENT, *self._settings.fields, await self._api.epic_field("gh-epic-label")}
        for screen in screens:
            self._check_holds_ticket(screen)
            for id, field in screen.fields.items():
                if field["required"] and not field.get("hasDefaultValue") and id not in sent:
                    raise Refused(
                        f"Jira project {self._api.place.project} requires {field['name']!r} on a {screen.type_name}. "
                        f"Add `{id}` under the project's `tracker.fields`."
                    )

    def _check_holds_ticket(self, screen: Screen) -> None:
        """Refuse a screen on which a ticket would lose its text, or be shown to more people than was asked."""
        for id in ("description", *({"security"} & self._settings.fields.keys())):
            if id not in screen.fields:
                raise Refused(
                    f"Jira's create screen for a {screen.type_name} has no `{id}`. Have it added there, or choose "
                    "another type under `tracker.issue_types`. Nothing was filed."
                )

    def _check_fields_are_known(self, screens: list[Screen]) -> None:
        for id in self._settings.fields:
            if id != "labels" and not any(id in screen.fields for screen in screens):
                types = ", ".join(screen.type_name for screen in screens)
                raise Refused(
                    f"`{id}` is on none of Jira's create screens for {types}. Correct it under the project's "
                    "`tracker.fields`, which takes fields by id. Nothing was filed."
                )

    async def _all(self) -> list[Screen]:
        types = await self._types()
        used = [self._type_for(kind, types) for kind in Kind]
        return [await self._screen(each) for each in types if each in used]

    async def _types(self) -> list[Any]:
        types = await self._api.all(self._path, within="issueTypes" if self._api.is_cloud else "values")
        return [each for each in types if not each["subtask"]]

    def _type_for(self, kind: Kind, types: list[Any]) -> Any:
        """Choose a type by its name in the account's language or, on Cloud, by its untranslated one.

        Stock projects differ: all have Task, and only some Bug, Story or Epic.
        """
        named = {each["name"]: each for each in types}
        named |= {each["untranslatedName"]: each for each in types if each.get("untranslatedName")}
        chosen = self._settings.issue_types.get(kind)
        wanted = [chosen] if chosen else [*_TYPES[kind], "Task"]
        return named[issue_type(kind, wanted, named)]

    async def _screen(self, type: Any) -> Screen:
        fields = await self._api.all(f"{self._path}/{type['id']}", within="fields" if self._api.is_cloud else "values")
        return Screen(type["id"], type["name"], {field["fieldId"]: field for field in fields})
