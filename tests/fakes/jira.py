"""Jira's REST API, as Cloud (version 3, ADF) or as Data Center (version 2, wiki markup). Written from the docs."""

import json
import re
from base64 import b64encode
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from itertools import count

from aiohttp import web
from jsonschema import Draft4Validator, ValidationError, validators

from tests.fakes.service import FakeService
from tests.support import ROOT

EPIC_NAME, EPIC_LINK = "customfield_10103", "customfield_10101"
LIMIT = 32_767
CLOUD_ID = "11111111-2222-4333-8444-555555555555"
GATEWAY = f"/gateway/ex/jira/{CLOUD_ID}"
PAGE = 50
STATUSES = {"To Do": "new", "In Progress": "indeterminate", "Needs Info": "new", "Cancelled": "done", "Done": "done"}
_CLAUSE = re.compile(
    r'project = "(?P<project>\w+)"|text ~ "\\"(?P<word>\w+)\\""|labels = "(?P<label>(?:[^"\\]|\\.)*)"'
    r"|(?P<time>created|updated) >= (?P<ms>\d+)|(?P<open>statusCategory != Done)"
    r"|\(parent = (?P<parent>[A-Z]+-\d+)(?P<epic> OR cf\[10101\] = (?P=parent))?\)"
)


@cache
def adf_validator():
    """None where the published schema is absent."""
    path = ROOT.parent / "shared/schemas/jira-adf.json"
    quick = validators.extend(Draft4Validator, {"anyOf": _any_of})
    return quick(json.loads(path.read_text())) if path.exists() else None


def _any_of(validator, choices, value, _):
    """Leaves each choice at its first fault. The stock one lists every fault of every choice, at every depth."""
    if all(next(validator.descend(value, choice), None) for choice in choices):
        yield ValidationError(f"{value!r} is none of the allowed nodes")


def refuse(status, message=None, **fields):
    body = {"errorMessages": [message] if message else [], "errors": fields}
    error = web.HTTPBadRequest(text=json.dumps(body), content_type="application/json")
    error.set_status(status)
    raise error


def stamp(moment):
    """In the user's own time zone, as Jira gives it."""
    local = moment.astimezone(timezone(timedelta(hours=-7)))
    return f"{local:%Y-%m-%dT%H:%M:%S}.{local.microsecond // 1000:03}{local:%z}"


class FakeJira(FakeService):
    token, email = "jira-token-of-bot", "bot@example.com"

    def __init__(self, *, cloud):
        super().__init__()
        self.cloud, self.context = cloud, "" if cloud else "/jira"
        self.issues, self.links, self.files, self.moved = {}, [], [], {}
        self.people, self.assignable = ("bot", "dana", "dana2", "sam"), ("bot", "dana2", "dana")
        self.types, self.required, self.dropped = ["Sub-task", "Task", "Story", "Bug", "Epic"], {}, set()
        self.project_type = "software"
        self.translations, self.denied = {}, set()
        self.only_on, self.off_create, self.off_edit = {}, set(), set()
        """The one type whose screens have a field, and the fields that no create or edit screen has."""
        self.is_token_scoped = False
        """Set it only with the adapter's gateway pointed at this fake's `/gateway`."""
        self.public = self.behind_sign_in = False
        self._ids, self._clock = count(10000), datetime.now(UTC)
        roots = ("", GATEWAY) if cloud else (self.context,)
        for route, handler in {
            "GET field": self._fields,
            "GET project/SHOP": self._project,
            "GET myself": lambda *_: self.person("bot"),
            "GET mypermissions": self._permissions,
            "GET issue/createmeta/SHOP/issuetypes": self._create_types,
            "GET issue/createmeta/SHOP/issuetypes/{id}": self._create_screen,
            "POST issue": self._create,
            "GET issue/{key}": lambda request, _: self._shown(self._issue(request), request.query),
            "PUT issue/{key}": self._edit,
            "PUT issue/{key}/assignee": self._assign,
            "GET issue/{key}/comment": self._comments,
            "POST issue/{key}/comment": lambda request, body: self.comment("bot", self._issue(request)["key"], **body),
            "PUT issue/{key}/comment/{id}": self._edit_comment,
            "GET issue/{key}/transitions": self._transitions,
            "POST issue/{key}/transitions": self._transition,
            "POST issueLink": self._link,
            "GET user/assignable/search": self._assignable,
            **({"GET search/jql": self._search} if cloud else {"GET search": self._search, "GET user": self._user}),
            **({"GET issue/{key}/changelog": self._changelog} if cloud else {}),
        }.items():
            method, path = route.split()
            for root in roots:
                self.app.router.add_route(method, f"{root}/rest/api/{3 if cloud else 2}/{path}", self._serve(handler))
        self._files_at = "/rest/api/3/attachment/content" if cloud else "/secure/attachment"
        for root in roots:
            self.app.router.add_get(root + self._files_at + "/{id}", self._download)
        self.app.router.add_get("/_edge/tenant_info", self._tenant)

    def person(self, name):
        if not name:
            return None
        ids = {"accountId": name} if self.cloud else {"name": name, "key": f"JIRAUSER{self.people.index(name)}"}
        return {"displayName": name.title(), **ids}

    def file(self, user, fields, properties=()):
        key, now = f"SHOP-{len(self.issues) + 1}", self._now()
        self.issues[key] = {
            "id": str(next(self._ids)),
            "key": key,
            "log": [],
            "comments": [],
            "properties": {each["key"]: each["value"] for each in properties},
            "fields": {"labels": [], "assignee": None, "attachment": [], "issuetype": self._type("Task"), **fields}
            | {"creator": self.person(user), "created": now, "updated": now, "status": self._status("To Do")},
        }
        return key

    def comment(self, user, key, body, properties=()):
        self._check_text("comment", body)
        now = self.issues[key]["fields"]["updated"] = self._now()
        made = {"id": str(next(self._ids)), "author": self.person(user), "body": body, "created": now}
        self.issues[key]["comments"].append(made | {"properties": list(properties)})
        return made

    def set_labels(self, user, key, labels):
        if any(" " in label for label in labels):
            refuse(400, labels="The label contains spaces which is invalid.")
        fields = self.issues[key]["fields"]
        self._log(user, key, "labels", fromString=" ".join(fields["labels"]), toString=" ".join(sorted(labels)))
        fields["labels"] = sorted(labels)

    def set_assignee(self, user, key, name):
        fields, id = self.issues[key]["fields"], "accountId" if self.cloud else "key"
        before, after = (fields["assignee"] or {}).get(id), self.person(name)
        self._log(user, key, "assignee", **{"from": before, "to": after[id], "toString": after["displayName"]})
        fields["assignee"] = after

    def attach(self, key, name, content):
        self.files.append(content)
        url = f"{self.url}{self.context}{self._files_at}/{len(self.files) - 1}"
        file = {"filename": name, "content": url, "author": self.person("dana")}
        self.issues[key]["fields"]["attachment"].append(file)

    def _serve(self, handler):
        async def serve(request):
            if self.behind_sign_in:
                return web.Response(text="<html>Sign in</html>", content_type="text/html")
            if not self._is_signed_in(request):
                return self._as_stranger(request, handler)
            answer = handler(request, await request.json() if request.can_read_body else None)
            return web.Response(status=204) if answer is None else web.json_response(answer)

        return serve

    async def _tenant(self, request):
        if not self.is_token_scoped:  # so that no other test is sent on to the real gateway
            refuse(404, "Not found.")
        return web.json_response({"cloudId": CLOUD_ID})

    def _permissions(self, request, body):
        keys = (request.query.get("permissions") or refuse(400, "The 'permissions' parameter is required.")).split(",")
        return {"permissions": {key: {"key": key, "havePermission": key not in self.denied} for key in keys}}

    def _is_signed_in(self, request):
        if self.is_token_scoped and not request.path.startswith(GATEWAY):
            return False
        basic = "Basic " + b64encode(f"{self.email}:{self.token}".encode()).decode()
        return request.headers.get("Authorization") == (basic if self.cloud else f"Bearer {self.token}")

    def _as_stranger(self, request, handler):
        headers = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"} if "Authorization" in request.headers else {}
        if request.path.startswith(GATEWAY) or request.path.endswith("/myself"):
            return web.json_response({"code": 401, "message": "Unauthorized"}, status=401, headers=headers)
        if handler == self._project and self.public:
            return web.json_response(handler(request, None), headers=headers)
        if self.cloud and handler in (self._search, self._fields):
            return web.json_response({"issues": []} if handler == self._search else [], headers=headers)
        return web.json_response({"errorMessages": ["Not found."]}, status=404 if self.cloud else 401, headers=headers)

    async def _download(self, request):
        if not self._is_signed_in(request):
            return web.Response(text="<html>Sign in</html>", content_type="text/html")
        return web.Response(body=self.files[int(request.match_info["id"])])

    def _now(self):
        self._clock = max(datetime.now(UTC), self._clock + timedelta(milliseconds=1))
        return stamp(self._clock)

    def _log(self, user, key, field, **values):
        now = self.issues[key]["fields"]["updated"] = self._now()
        item = dict.fromkeys(("from", "fromString", "to", "toString")) | {"field": field, **values}
        entry = {"id": str(next(self._ids)), "author": self.person(user), "created": now, "items": [item]}
        self.issues[key]["log"].append(entry)

    def _type(self, name):
        level = {"hierarchyLevel": {"Epic": 1, "Sub-task": -1}.get(name, 0)} if self.cloud else {}
        shown = self.translations.get(name, name)
        return {"id": str(self.types.index(name) + 1), "name": shown, "subtask": name == "Sub-task", **level}

    def _is_epic(self, key):
        return self.types[int(self.issues[key]["fields"]["issuetype"]["id"]) - 1] == "Epic"

    def _status(self, name):
        return {"name": name, "statusCategory": {"key": STATUSES[name]}}

    def _project(self, request, body):
        types = [self._type(name) for name in self.types]
        return {"key": "SHOP", "id": "1", "projectTypeKey": self.project_type, "issueTypes": types}

    def _fields(self, request, body):
        custom = {} if self.cloud else {EPIC_NAME: "gh-epic-label", EPIC_LINK: "gh-epic-link"}
        return [
            {"id": "issuekey", "clauseNames": ["key"]},
            *({"id": id, "schema": {"custom": f"com.pyxis.greenhopper.jira:{kind}"}} for id, kind in custom.items()),
        ]

    def _issue(self, request):
        key = request.match_info["key"]
        issue = self.issues.get(key) or refuse(404, "Issue does not exist or you do not have permission to see it.")
        return issue | {"key": self.moved[key]} if key in self.moved else issue

    def _shown(self, issue, query):
        links = [
            {
                "type": {"name": kind},
                **({"outwardIssue": {"key": b}} if a == issue["key"] else {"inwardIssue": {"key": a}}),
            }
            for a, kind, b in self.links
            if issue["key"] in (a, b)
        ]
        wanted = ",".join(query.getall("fields", ())).split(",")
        fields = {name: value for name, value in (issue["fields"] | {"issuelinks": links}).items() if name in wanted}
        shown = {"id": issue["id"], "key": issue["key"], "fields": fields}
        if self.cloud and query.get("properties") in issue["properties"]:
            shown["properties"] = issue["properties"]
        if query.get("expand") == "changelog":
            shown["changelog"] = {"histories": issue["log"][:-101:-1] if self.cloud else issue["log"]}
        return shown

    def _check_text(self, field, value):
        if isinstance(value, dict) != self.cloud or (
            self.cloud and adf_validator() and not adf_validator().is_valid(value)
        ):
            refuse(
                400, **{field: "Operation value must be an Atlassian Document" if self.cloud else "must be a string"}
            )
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":")) if self.cloud else value
        if len(text.encode("utf-16-le")) // 2 > LIMIT:
            refuse(400, **{field: "The entered text is too long. It exceeds the allowed limit of 32,767 characters."})

    def _create_types(self, request, body):
        types = [self._type(name) | ({"untranslatedName": name} if self.cloud else {}) for name in self.types]
        return self._page(request, "issueTypes" if self.cloud else "values", types)

    def _required_on(self, type):
        required = {id: name for id, name in self.required.items() if self.only_on.get(id, type) == type}
        return required | ({EPIC_NAME: "Epic Name"} if type == "Epic" and not self.cloud else {})

    def _screen(self, type):
        stock = {"project", "issuetype", "summary", "description", "labels", "parent" if self.cloud else EPIC_LINK}
        return stock | self._required_on(type).keys()

    def _create_screen(self, request, body):
        type = self.types[int(request.match_info["id"]) - 1]
        required = {"project": "Project", "issuetype": "Issue Type", "summary": "Summary"} | self._required_on(type)
        fields = [
            {"fieldId": id, "name": required.get(id, id), "required": id in required, "hasDefaultValue": False}
            for id in sorted(self._screen(type) - self.off_create)
        ]
        return self._page(request, "fields" if self.cloud else "values", fields)

    def _check_fields(self, fields, screen):
        for name in fields.keys() - screen:
            refuse(400, **{name: f"Field '{name}' cannot be set. It is not on the appropriate screen, or unknown."})
        if not re.fullmatch(r"[^\n]{1,255}", fields.get("summary", "-")):
            refuse(400, summary="Summary must be one line of less than 255 characters.")
        if "description" in fields:
            self._check_text("description", fields["description"])

    def _create(self, request, body):
        fields = body["fields"]
        name = self.types[int(fields["issuetype"]["id"]) - 1]
        kind, required = self._type(name), self._required_on(name)
        self._check_fields(fields, self._screen(name) - self.off_create)
        if missing := {id: f"{name} is required." for id, name in required.items() if id not in fields}:
            refuse(400, **missing)
        if fields["project"] != {"key": "SHOP"} or kind["subtask"] or any(" " in x for x in fields.get("labels", ())):
            refuse(400, "The project, the issue type or a label is not valid.")
        return {"key": self.file("bot", fields | {"issuetype": kind}, body.get("properties", ()))}

    def _edit(self, request, body):
        issue, fields = self._issue(request), body.get("fields", {})
        screen = self._screen(self.types[int(issue["fields"]["issuetype"]["id"]) - 1]) - self.off_edit
        self._check_fields(fields | body.get("update", {}), screen)
        parent = fields.get(EPIC_LINK) or fields.get("parent", {}).get("key")
        if parent and not self._is_epic(parent):
            refuse(400, parent="Given parent work item does not belong to appropriate hierarchy.")
        issue["fields"] |= {name: value for name, value in fields.items() if name not in self.dropped}
        if edits := body.get("update", {}).get("labels"):
            labels = {*issue["fields"]["labels"], *(edit["add"] for edit in edits if "add" in edit)}
            self.set_labels("bot", issue["key"], labels - {edit.get("remove") for edit in edits})

    def _assign(self, request, body):
        name = body["accountId" if self.cloud else "name"]
        if name not in self.assignable:
            refuse(400, assignee=f"User '{name}' cannot be assigned issues.")
        self.set_assignee("bot", self._issue(request)["key"], name)

    def _page(self, request, key, items):
        start = int(request.query.get("startAt", 0))
        return {key: items[start : start + min(int(request.query["maxResults"]), PAGE)], "total": len(items)}

    def _comments(self, request, body):
        hidden = None if request.query.get("expand") == "properties" else "properties"
        comments = [{k: v for k, v in each.items() if k != hidden} for each in self._issue(request)["comments"]]
        return self._page(request, "comments", comments)

    def _edit_comment(self, request, body):
        self._check_text("comment", body["body"])
        comment = next(each for each in self._issue(request)["comments"] if each["id"] == request.match_info["id"])
        comment.update(body)
        return comment

    def _changelog(self, request, body):
        return self._page(request, "values", self._issue(request)["log"])

    def _transitions(self, request, body):
        resolutions = [{"id": "1", "name": "Won't Do"}, {"id": "2", "name": "Done"}]
        screen = {"resolution": {"required": True, "allowedValues": resolutions}}
        return {
            "transitions": [
                {"id": str(id), "name": f"Move {id}", "to": self._status(name)}
                | ({"fields": screen} if name == "Done" and request.query.get("expand") == "transitions.fields" else {})
                for id, name in enumerate(STATUSES)
                if name != self._issue(request)["fields"]["status"]["name"]
            ]
        }

    def _transition(self, request, body):
        issue, name = self._issue(request), list(STATUSES)[int(body["transition"]["id"])]
        if name == issue["fields"]["status"]["name"]:
            refuse(400, "Transition id is not valid for this issue.")
        if (name == "Done") != ("resolution" in body["fields"]):
            refuse(400, resolution="Resolution is required, and only on the screen of this step.")
        issue["fields"] |= {"status": self._status(name), **body["fields"]}
        self._log("bot", issue["key"], "status", toString=name)

    def _link(self, request, body):
        link = (body["inwardIssue"]["key"], body["type"]["name"], body["outwardIssue"]["key"])
        if not {link[0], link[2]} <= self.issues.keys() or link[1] not in ("Blocks", "Relates"):
            refuse(404, "Issue Does Not Exist")
        self.links = list(dict.fromkeys([*self.links, link]))

    def _assignable(self, request, body):
        assert request.query["project"] == "SHOP"
        if self.cloud:
            return [self.person(name) for name in self.assignable if name == request.query["accountId"]]
        return [self.person(name) for name in self.assignable if name.startswith(request.query["username"])]

    def _user(self, request, body):
        return self.person(self.people[int(request.query["key"].removeprefix("JIRAUSER"))])

    def _search(self, request, body):
        conditions, newest = re.fullmatch(r"(.*) ORDER BY (created|updated) DESC", request.query["jql"]).groups()
        clauses = [
            _CLAUSE.fullmatch(each) or refuse(400, f"Error in the JQL: {each}") for each in conditions.split(" AND ")
        ]
        found = [issue for issue in self.issues.values() if all(self._holds(clause, issue) for clause in clauses)]
        found.sort(key=lambda issue: issue["fields"][newest], reverse=True)
        shown = [self._shown(issue, request.query) for issue in found]
        if not self.cloud:
            return self._page(request, "issues", shown)
        end = int(request.query.get("nextPageToken", "at0")[2:]) + PAGE
        return {"issues": shown[end - PAGE : end], **({"nextPageToken": f"at{end}"} if end < len(shown) else {})}

    def _holds(self, clause, issue):
        fields = issue["fields"]
        if word := clause["word"]:
            text = json.dumps([fields["summary"], fields["description"]], ensure_ascii=False).lower()
            return word not in ("the", "is", "or", "a") and word in re.findall(r"\w+", text)
        if clause["time"]:
            return datetime.fromisoformat(fields[clause["time"]]).timestamp() * 1000 >= int(clause["ms"])
        if parent := clause["parent"]:
            if clause["epic"] and not self._is_epic(parent):
                refuse(400, f"No issues have a parent epic with key or name '{parent}'")
            return parent in (fields.get("parent", {}).get("key"), clause["epic"] and fields.get(EPIC_LINK))
        if clause["label"]:
            return clause["label"] in fields["labels"]
        return fields["status"]["statusCategory"]["key"] != "done" if clause["open"] else clause["project"] == "SHOP"
