"""A GitLab server with one private project, `acme/web/shop`, that refuses and silently drops what GitLab does."""

import itertools
import json
import re
import secrets
from datetime import UTC, datetime, timedelta

from aiohttp import web

from tests.fakes.git_http import GitHttp
from tests.fakes.github import sent
from tests.fakes.service import FakeService

PATH = "acme/web/shop"
PROJECT = "/projects/{project}"
ISSUE = PROJECT + r"/{kind:issues}/{iid:\d+}"
ITEM = PROJECT + r"/{kind:issues|merge_requests}/{iid:\d+}"
USERS = {"bot": 1, "dana": 2, "sam": 3, "danaher": 4}
REPORTER, DEVELOPER = 20, 30


class Answer(Exception):
    def __init__(self, status, message):
        self.response = web.json_response({"message": message}, status=status)


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def person(username):
    return {"id": USERS[username], "username": username, "name": username.title(), "state": "active"}


def listed(labels):
    return [name.strip() for name in labels.split(",") if name.strip()]


class FakeGitLab(FakeService):
    token = "gitlab-token-of-the-bot"

    def __init__(self, folder=""):
        super().__init__()
        self.folder = folder
        self.access = {"bot": DEVELOPER, "dana": 40, "sam": 10, "danaher": 10}
        self.project = {"id": 5, "visibility": "private", "issues_access_level": "enabled"}
        self.is_premium, self.clock_error = False, timedelta()
        self.issues, self.merge_requests, self.uploads, self.links, self.commits = {}, {}, {}, {}, {}
        self.branches = {"main": "0" * 40}
        """Used only while no real repository is hosted."""
        self.statuses, self.quick_actions, self.pipelines = [], [], {}
        self.git = GitHttp(self.app, f"{folder}/{PATH}".lstrip("/"), lambda password, _: password == self.token)
        self._ids = itertools.count(1001)
        for method, path, handler in (
            ("GET", "/user", lambda call: person("bot") | {"commit_email": "bot@example.com"}),
            ("GET", "/users", lambda call: [person(name) for name in USERS if name == call["username"].lower()]),
            ("GET", PROJECT, lambda call: self.project),
            ("GET", PROJECT + "/members/all", self._members),
            ("GET", PROJECT + "/members/all/{user}", self._member),
            ("GET", PROJECT + "/uploads/{secret}/{name}", self._upload),
            ("GET", PROJECT + "/issues", self._list_issues),
            ("POST", PROJECT + "/issues", self._create_issue),
            ("GET", ITEM, self._item),
            ("PUT", ITEM, self._edit),
            ("GET", ITEM + "/notes", self._notes),
            ("POST", ITEM + "/notes", lambda call: self.add_note("bot", self._item(call), self._text(call, "body"))),
            ("PUT", ISSUE + "/notes/{note}", self._edit_note),
            ("GET", ISSUE + "/resource_label_events", lambda call: self._item(call)["_events"]),
            ("GET", ISSUE + "/links", self._linked),
            ("POST", ISSUE + "/links", self._link),
            ("GET", PROJECT + "/merge_requests", self._list_merge_requests),
            ("POST", PROJECT + "/merge_requests", self._create_merge_request),
            ("GET", ITEM + "/approvals", lambda call: {"approved_by": self._item(call).get("_approved_by", [])}),
            ("GET", ITEM + "/discussions", self._discussions),
            ("POST", ITEM + "/discussions/{discussion}/notes", self._reply),
            ("GET", PROJECT + "/pipelines", self._list_pipelines),
            ("GET", PROJECT + "/pipelines/{id}/{part:jobs|bridges}", self._pipeline_part),
            ("GET", PROJECT + "/jobs/{id}/trace", self._trace),
            ("GET", PROJECT + "/repository/branches/{branch}", self._branch),
            ("GET", PROJECT + "/repository/commits/{sha}", lambda call: self.commits[call["sha"]]),
            ("GET", PROJECT + "/repository/commits/{sha}/merge_requests", self._requests_of_commit),
            ("GET", PROJECT + "/repository/commits/{sha}/statuses", self._statuses),
        ):
            self.app.router.add_route(method, f"{folder}/api/v4{path}", self._endpoint(handler))

    @property
    def repo_url(self):
        return f"{self.url}{self.folder}/{PATH}"

    def _now(self):
        return stamp(datetime.now(UTC) + self.clock_error)

    # What people do on the web pages.

    def add_issue(self, user, title, description="", labels=()):
        issue = self._new("issues", user, title, description)
        for name in labels:
            self.add_label(user, issue, name)
        return issue

    def add_note(self, user, item, body, **more):
        note = {"id": next(self._ids), "author": person(user), "body": body, "system": False, "created_at": self._now()}
        self._touch(item)["_notes"].append(note | more)
        return item["_notes"][-1]

    def add_label(self, user, issue, name, action="add"):
        if (name in issue["labels"]) != (action == "add"):
            self._touch(issue)["labels"] = sorted(set(issue["labels"]) ^ {name})
            event = {"id": next(self._ids), "user": person(user), "action": action, "created_at": self._now()}
            issue["_events"].append(event | {"label": {"name": name}})

    def set_assignees(self, user, issue, names):
        before = [assignee["username"] for assignee in issue["assignees"]]
        issue["assignees"] = [person(name) for name in names]
        moves = {"assigned to": set(names) - set(before), "unassigned": set(before) - set(names)}
        parts = [f"{verb} {' and '.join(f'@{n}' for n in sorted(who))}" for verb, who in moves.items() if who]
        if parts:
            self.add_note(user, issue, " and ".join(parts), system=True)

    def attach(self, issue, name, content):
        secret = secrets.token_hex(16)
        self.uploads[secret, name] = content
        self.add_note("dana", issue, f"![{name}](/uploads/{secret}/{name}){{width=20 height=10}}")

    def push(self, branch):
        self.branches[branch] = secrets.token_hex(20)
        for request in self.merge_requests.values():
            if (request["source_branch"], request["state"]) == (branch, "opened"):
                self.add_note("dana", request, "added 1 commit", system=True)
        return self.branches[branch]

    def merge(self, request):
        self._fresh(request)["state"] = "merged"
        self.branches.pop(request["source_branch"], None)

    def add_status(self, sha, name, status, allow_failure=False, log=None):
        job = {"id": next(self._ids), "sha": sha, "name": name, "status": status, "allow_failure": allow_failure}
        self.statuses.append(job | {"target_url": None, "description": None, "_log": log})
        return self.statuses[-1]

    def add_pipeline(self, sha, parent=None, trigger=""):
        """A child pipeline is listed only by its parent's bridges, and its `_jobs` are not the commit's statuses."""
        pipeline = {"id": next(self._ids), "project_id": self.project["id"], "sha": sha}
        self.pipelines[pipeline["id"]] = pipeline | {"_jobs": [], "_bridges": [], "_parent": parent}
        if parent:
            bridge = {"id": next(self._ids), "name": trigger, "allow_failure": False, "downstream_pipeline": pipeline}
            parent["_bridges"].append(bridge)
        return self.pipelines[pipeline["id"]]

    def webhook(self, item, secret, project=PATH):
        """The headers and the body of a delivery for a new note."""
        event = {"object_kind": "note", "project": {"path_with_namespace": project}, "object_attributes": {"id": 9}}
        event["merge_request" if "source_branch" in item else "issue"] = sent(item)
        return {"x-gitlab-event": "Note Hook", "x-gitlab-token": secret}, json.dumps(event).encode()

    # The API.

    def _endpoint(self, handler):
        async def serve(request):
            body = await request.json() if request.can_read_body else {}
            call = {**request.query, **body, **request.match_info}
            try:
                if request.headers.get("Authorization") != f"Bearer {self.token}":
                    raise Answer(401, "401 Unauthorized")
                if call.get("project", PATH).lower() != PATH:
                    raise Answer(404, "404 Project Not Found")
                answer, headers = handler(call), {}
            except Answer as refusal:
                return refusal.response
            if isinstance(answer, bytes):
                return web.Response(body=answer)
            if isinstance(answer, list):
                size, page = min(int(call.get("per_page", 20)), 100), int(call.get("page", 1))
                if len(answer) > size * page:
                    headers["Link"] = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
                answer = answer[size * (page - 1) : size * page]
            return web.json_response(sent(answer), status=201 if request.method == "POST" else 200, headers=headers)

        return serve

    def _members(self, call):
        found = [name for name in self.access if call.get("query", "").lower() in name]
        return [person(name) | {"access_level": self.access[name]} for name in found]

    def _member(self, call):
        for member in self._members(call):
            if str(member["id"]) == call["user"]:
                return member
        raise Answer(404, "404 Not found")

    def _upload(self, call):
        if (call["secret"], call["name"]) not in self.uploads:
            raise Answer(404, "404 Upload Not Found")
        return self.uploads[call["secret"], call["name"]]

    def _new(self, kind, user, title, description):
        items = getattr(self, kind)
        iid = len(items) + 1
        items[iid] = {"id": next(self._ids), "iid": iid, "web_url": f"{self.repo_url}/-/{kind}/{iid}"}
        items[iid] |= {"title": title, "description": description or None, "state": "opened", "author": person(user)}
        items[iid] |= {"labels": [], "assignees": [], "created_at": self._now(), "_notes": [], "_events": []}
        return self._touch(items[iid])

    def _touch(self, item):
        item.update(updated_at=self._now(), _touch=next(self._ids))
        return item

    def _item(self, call):
        if not (item := getattr(self, call["kind"]).get(int(call["iid"]))):
            raise Answer(404, "404 Not found")
        return self._fresh(item) if "source_branch" in item else item

    def _text(self, call, field):
        """Checked, trimmed, and with its quick actions run and taken out."""
        text, limit = call.get(field, ""), {"title": 255, "description": 2**20, "body": 1_000_000}[field]
        if len(text if field == "title" else text.encode()) > limit:
            raise Answer(400, {field: [f"is too long (maximum is {limit} characters)"]})
        if not text.strip() and field != "description":
            raise Answer(400, {field: ["can't be blank"]})

        def run(found):
            self.quick_actions += [found[2]] if found[2] else []
            if found[2] == "close" and "iid" in call:
                self._item(call)["state"] = "closed"
            return "" if found[2] else found[0]

        code_or_action = r"(?ms)^(`{3,}).*?^\1`* *$|^/(close|merge|assign|label)\b[^\n]*"
        return re.sub(code_or_action, run, text.replace("\r", "")).rstrip()

    def _list_issues(self, call):
        def matches(issue):
            text = f"{issue['title']} {issue['description']}".lower()
            return (
                call.get("state", "all") in ("all", issue["state"])
                and set(listed(call.get("labels", ""))) <= set(issue["labels"])
                and all(word in text for word in call.get("search", "").lower().split())
                and all(
                    datetime.fromisoformat(issue[f"{when}_at"]) >= datetime.fromisoformat(call[f"{when}_after"])
                    for when in ("created", "updated")
                    if f"{when}_after" in call
                )
            )

        key = {"created_at": "id", "updated_at": "_touch"}[call.get("order_by", "created_at")]
        return sorted(filter(matches, self.issues.values()), key=lambda i: i[key], reverse=call.get("sort") != "asc")

    def _create_issue(self, call):
        if call.get("issue_type", "issue") not in ("issue", "incident", "test_case", "task"):
            raise Answer(400, "issue_type does not have a valid value")
        labels = listed(call.get("labels", "")) if "bot" in self.access else ()
        issue = self.add_issue("bot", self._text(call, "title"), self._text(call, "description"), labels)
        issue["_sent"] = call
        return issue

    def _edit(self, call):
        item = self._item(call)
        if not call.keys() - {"project", "kind", "iid"}:
            raise Answer(400, "at least one parameter must be provided")
        self._touch(item).update(
            {field: self._text(call, field) for field in ("title", "description") if field in call}
        )
        if "target_branch" in call:
            item["target_branch"] = call["target_branch"]
        if call.get("state_event") == "close":
            item["state"] = "closed"
        if self.access.get("bot", 0) >= REPORTER:
            for action in ("add", "remove"):
                for name in listed(call.get(f"{action}_labels", "")):
                    self.add_label("bot", item, name, action)
            if "assignee_ids" in call:
                self.set_assignees("bot", item, self._people(call["assignee_ids"]))
            if "reviewer_ids" in call and "reviewers" in item:
                item["reviewers"] = [person(name) for name in self._people(call["reviewer_ids"])]
        return self._item(call)

    def _people(self, ids):
        names = [name for id in ids for name in self.access if USERS[name] == id]
        return names if self.is_premium else names[:1]

    def _notes(self, call):
        return self._item(call)["_notes"][:: 1 if call.get("sort") == "asc" else -1]

    def _edit_note(self, call):
        for note in self._item(call)["_notes"]:
            if str(note["id"]) == call["note"]:
                note["body"] = self._text(call, "body")
                return note
        raise Answer(404, "404 Note Not Found")

    def _linked(self, call):
        iid = self._item(call)["iid"]
        return [self.issues[other] for pair in self.links if iid in pair for other in pair if other != iid]

    def _link(self, call):
        source, target = self._item(call), self._item({"kind": "issues", "iid": call["target_issue_iid"]})
        link_type = call.get("link_type", "relates_to")
        if call["target_project_id"] not in (PATH, self.project["id"]):
            raise Answer(404, "404 Project Not Found")
        if link_type != "relates_to" and not self.is_premium:
            raise Answer(403, "Blocked issues not available for current license")
        if target in self._linked(call):
            raise Answer(409, "Issue(s) already assigned")
        self.links[source["iid"], target["iid"]] = link_type
        self.add_note("bot", source, f"marked this issue as related to #{target['iid']}", system=True)
        return {"source_issue": source, "target_issue": target, "link_type": link_type}

    def _tip(self, branch):
        return self.git.tip(branch) if self.git.folder else self.branches.get(branch)

    def _branch(self, call):
        if not (tip := self._tip(call["branch"])):
            raise Answer(404, "404 Branch Not Found")
        return {"name": call["branch"], "commit": {"id": tip}}

    def _fresh(self, request):
        request["draft"] = bool(re.match(r"(?i)draft:|\[draft\]|\(draft\)", request["title"]))
        if request["state"] == "opened":
            request["sha"] = self._tip(request["source_branch"])
        return request

    def _requests_of_commit(self, call):
        return [request for request in self.merge_requests.values() if self._fresh(request)["sha"] == call["sha"]]

    def _list_merge_requests(self, call):
        return [
            self._fresh(request)
            for request in reversed(self.merge_requests.values())
            if call.get("state", "all") in ("all", request["state"])
            and call.get("source_branch") in (None, request["source_branch"])
        ]

    def _create_merge_request(self, call):
        if not ("source_branch" in call and "target_branch" in call):
            raise Answer(400, "source_branch is missing, target_branch is missing")
        for other in self._list_merge_requests(call | {"state": "opened"}):
            if (other["source_project_id"], other["target_branch"]) == (self.project["id"], call["target_branch"]):
                raise Answer(
                    409, [f"Another open merge request already exists for this source branch: !{other['iid']}"]
                )
        request = self._new("merge_requests", "bot", self._text(call, "title"), self._text(call, "description"))
        request |= {f"{end}_branch": call[f"{end}_branch"] for end in ("source", "target")}
        request |= {f"{end}_project_id": self.project["id"] for end in ("source", "target")}
        request |= {"reviewers": [], "diff_refs": {"base_sha": self._tip(call["target_branch"])}}
        return self._fresh(request) | {"sha": None}  # the diff is prepared in the background

    def _discussions(self, call):
        threads = {}
        for note in self._item(call)["_notes"]:
            threads.setdefault(note.get("_discussion") or f"{note['id']:040x}", []).append(note)
        return [{"id": id, "individual_note": "type" not in notes[0], "notes": notes} for id, notes in threads.items()]

    def _reply(self, call):
        for discussion in self._discussions(call):
            if discussion["id"] == call["discussion"]:
                place = {key: value for key, value in discussion["notes"][0].items() if key in ("type", "position")}
                text = self._text(call, "body")
                return self.add_note("bot", self._item(call), text, _discussion=discussion["id"], **place)
        raise Answer(404, "404 Discussion Not Found")

    def _list_pipelines(self, call):
        return [each for each in self.pipelines.values() if each["sha"] == call["sha"] and not each["_parent"]]

    def _pipeline_part(self, call):
        return self.pipelines[int(call["id"])]["_" + call["part"]]

    def _trace(self, call):
        for job in (*self.statuses, *(job for each in self.pipelines.values() for job in each["_jobs"])):
            if str(job["id"]) == call["id"] and job["_log"] is not None:
                return job["_log"].encode()
        raise Answer(404, "404 Not found")

    def _statuses(self, call):
        return [status for status in self.statuses if status["sha"] == call["sha"]]
