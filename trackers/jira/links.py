"""This module sets parents and dependencies between Jira issues."""

from collections.abc import Sequence

from core.errors import Refused
from trackers.api import at, explained
from trackers.jira.api import JiraApi


async def link(api: JiraApi, id: str, parent: str | None, requires: Sequence[str]) -> None:
    if parent:
        with explained(f"{id} could not be given the parent {parent}."):
            await _adopt(api, api.place.key(id), api.place.key(parent))
    for other in requires:
        with explained(f"{id} could not be marked as blocked by {other}."):
            await _relate(api, api.place.key(other), "Blocks", api.place.key(id))


async def linked(api: JiraApi, id: str) -> list[str]:
    epic_link = await api.epic_field("gh-epic-link")
    fields = (await api.issue(id, ",".join(filter(None, ["parent,issuelinks", epic_link]))))["fields"]
    ends = [link.get("inwardIssue") or link["outwardIssue"] for link in fields.get("issuelinks") or ()]
    keys = [fields.get(epic_link), at(fields, "parent", "key"), *(end["key"] for end in ends)]
    children = f"parent = {api.place.key(id)}"
    if epic_link and await _is_epic(api, id):  # asked of anything else, this is an error
        children += f" OR cf[{epic_link.removeprefix('customfield_')}] = {api.place.key(id)}"
    keys += [child["key"] async for child in api.search([f"({children})"], "summary")]
    return [key for key in dict.fromkeys(keys) if key and api.place.ticket_id(key)]


async def _is_epic(api: JiraApi, id: str) -> bool:
    """Tell an epic in any language: by its level on Cloud, and by its Epic Name on Data Center."""
    epic_name = await api.epic_field("gh-epic-label")
    fields = (await api.issue(id, ",".join(filter(None, ["issuetype", epic_name]))))["fields"]
    type = fields["issuetype"]
    return bool(type["name"] == "Epic" or type.get("hierarchyLevel", 0) > 0 or fields.get(epic_name))


async def _adopt(api: JiraApi, key: str, parent: str) -> None:
    field = "parent" if api.is_cloud else await api.epic_field("gh-epic-link")
    if not field or not await _is_epic(api, parent):
        await _relate(api, parent, "Relates", key)  # only an epic can be a parent, and some projects have none
        return
    value = {"key": parent} if api.is_cloud else parent
    await api.send("PUT", f"issue/{key}", {"fields": {field: value}})
    kept = (await api.issue(key, field))["fields"].get(field)
    if parent not in (kept, at(kept, "key")):
        raise Refused(f"Jira took the change and dropped it. Put the field `{field}` on the project's edit screen.")


async def _relate(api: JiraApi, subject: str, verb: str, target: str) -> None:
    """Link two issues. Jira takes a repeat as done."""
    link = {"type": {"name": verb}, "inwardIssue": {"key": subject}, "outwardIssue": {"key": target}}
    await api.send("POST", "issueLink", link)
