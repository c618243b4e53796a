"""People act through Gitea's own API, so the same rigs drive the fake and, in tests/peers, a real server."""

import base64
import hmac
import json
from contextlib import asynccontextmanager
from itertools import count

import aiohttp

from tests.fakes.gitea import FakeGitea
from tests.trackers.rigs import CodeHostRig, TrackerRig
from trackers.code_host import PullDraft
from trackers.gitea.issues import GiteaIssues
from trackers.gitea.pulls import GiteaPulls
from trackers.settings import RepoSettings, TrackerSettings
from trackers.tracker import Delivery


class People:
    def __init__(self, server):
        self.server = server
        self.fake = server if isinstance(server, FakeGitea) else None

    def connection(self):
        return self.settings({"type": "gitea"})

    def settings(self, overrides):
        return {"url": f"{self.server.url}/{self.server.repo}", "token": self.server.tokens["bot"], **overrides}

    async def call(self, user, method, path, body=None, **how):
        url = f"{self.server.url}/api/v1/repos/{self.server.repo}{path}"
        headers = {"Authorization": f"token {self.server.tokens[user]}"}
        async with aiohttp.request(method, url, json=body, headers=headers, **how) as answer:
            text = await answer.text()
            assert answer.ok, (answer.status, text)
            return json.loads(text or "null")

    async def publish(self):
        await self.call("root", "PATCH", "", {"private": False})

    async def comment_as(self, user, id, text):
        await self.call(user, "POST", f"/issues/{id}/comments", {"body": text})

    async def webhook(self, id, secret, *, elsewhere=False):
        issue = await self.call("root", "GET", f"/issues/{id}")
        repository = {"full_name": "acme/other" if elsewhere else self.server.repo}
        event = {"action": "created", "issue": issue, "repository": repository, "is_pull": bool(issue["pull_request"])}
        body = json.dumps(event).encode()
        signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
        return Delivery({"x-gitea-event": "issue_comment", "x-hub-signature-256": f"sha256={signature}"}, {}, body)


class GiteaTrackerRig(People, TrackerRig):
    lacks = frozenset({"parents"})
    routes = {
        "create": ("POST", "/issues$"),
        "search": ("GET", "/issues$"),
        "read": ("GET", r"/issues/\d+$"),
        "comment": ("POST", "/comments$"),
    }

    def connect(self, **settings):
        return GiteaIssues(TrackerSettings(**self.settings(settings)))

    async def label_id(self, name):
        known = {label["name"]: label["id"] for label in await self.call("root", "GET", "/labels")}
        return known.get(name) or (await self.call("root", "POST", "/labels", {"name": name, "color": "#cccccc"}))["id"]

    async def file_as(self, user, title, text, labels=()):
        issue = {"title": title, "body": text, "labels": [await self.label_id(name) for name in labels]}
        # Only a writer's labels are kept, so a stranger is one for this moment.
        promoted = user == self.stranger and labels
        if promoted:
            await self.call("root", "PUT", f"/collaborators/{user}", {"permission": "write"})
        made = await self.call(user, "POST", "/issues", issue)
        if promoted:
            await self.call("root", "PUT", f"/collaborators/{user}", {"permission": "read"})
        return str(made["number"])

    async def label_as(self, user, id, label):
        await self.call(user, "POST", f"/issues/{id}/labels", {"labels": [await self.label_id(label)]})

    async def assign_as(self, user, id, assignee):
        await self.call(user, "PATCH", f"/issues/{id}", {"assignees": [assignee]})

    async def attach(self, id, name, content):
        form = aiohttp.FormData()
        form.add_field("attachment", content, filename=name)
        await self.call(self.writer, "POST", f"/issues/{id}/assets", data=form)

    async def resave(self, id):
        body = (await self.call(self.writer, "GET", f"/issues/{id}"))["body"]
        await self.call(self.writer, "PATCH", f"/issues/{id}", {"body": body.replace("\n", "\r\n")})


class GiteaCodeHostRig(People, CodeHostRig):
    routes = {"open": ("POST", "/pulls$"), "find": ("GET", "/pulls$")}

    def __init__(self, server):
        super().__init__(server)
        self._files = {}
        self._versions = count(1)

    def connect(self, **settings):
        return GiteaPulls(RepoSettings(**self.settings(settings)))

    async def push(self, branch):
        change = {"content": base64.b64encode(b"total = %d\n" % next(self._versions)).decode()}
        if blob := self._files.get(branch):
            made = await self.call(self.writer, "PUT", "/contents/cart.py", change | {"branch": branch, "sha": blob})
        else:
            made = await self.call(self.writer, "POST", "/contents/cart.py", change | {"new_branch": branch})
        self._files[branch] = made["content"]["sha"]
        return made["commit"]["sha"]

    async def shown(self, id):
        pull = await self.call("root", "GET", f"/pulls/{id}")
        title = pull["title"].removeprefix("WIP: ")
        return PullDraft(pull["head"]["label"], pull["base"]["label"], title, pull["body"], pull["draft"])

    async def reviewers(self, id):
        return [
            person["login"] for person in (await self.call("root", "GET", f"/pulls/{id}"))["requested_reviewers"] or ()
        ]

    async def merge(self, id):
        await self.call(self.writer, "POST", f"/pulls/{id}/merge", {"Do": "squash", "delete_branch_after_merge": True})

    async def close(self, id):
        await self.call(self.writer, "PATCH", f"/pulls/{id}", {"state": "closed"})

    async def review_as(self, user, id, text, path, line):
        review = {"event": "COMMENT", "comments": [{"path": path, "new_position": line, "body": text}]}
        await self.call(user, "POST", f"/pulls/{id}/reviews", review)

    async def report_check(self, pull, name, state):
        word = {"passed": "success", "failed": "failure", "pending": "pending"}[state]
        await self.call(self.writer, "POST", f"/statuses/{pull.head}", {"context": name, "state": word})


@asynccontextmanager
async def tracker_rig(tmp_path):
    async with FakeGitea() as fake:
        yield GiteaTrackerRig(fake)


@asynccontextmanager
async def code_host_rig(tmp_path):
    async with FakeGitea() as fake:
        yield GiteaCodeHostRig(fake)
