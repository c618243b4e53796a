import html
import json
import re
from base64 import b64encode
from contextlib import asynccontextmanager

from tests.fakes.azure_devops import PROJECT, FakeAzureDevOps
from tests.trackers.rigs import CodeHostRig, TrackerRig
from trackers.azure_devops.issues import AzureIssues
from trackers.azure_devops.pulls import AzurePulls
from trackers.code_host import PullDraft
from trackers.settings import RepoSettings, TrackerSettings
from trackers.tracker import Delivery


class Azure:
    me = "bot@example.com"
    writer = "dana@example.com"
    stranger = "sam@example.com"

    def __init__(self, fake):
        self.fake = fake

    def connection(self):
        return self.settings({"type": "azure_devops"})

    def settings(self, overrides):
        return {"url": f"{self.fake.url}/acme/Web%20Shop/_git/shop", "token": self.fake.token, **overrides}

    async def publish(self):
        self.fake.visibility = "public"

    def delivery(self, event, resource, secret):
        headers = {"authorization": "Basic " + b64encode(f"threadsmith:{secret}".encode()).decode()}
        return Delivery(headers, {}, json.dumps({"eventType": event, "resource": resource}).encode())


class BoardsRig(Azure, TrackerRig):
    statuses = ("Active", "Resolved")
    routes = {
        "create": ("POST", r"/workitems/\$"),
        "search": ("POST", "/wiql$"),
        "read": ("GET", r"/workitems/\d+$"),
        "comment": ("POST", "/comments$"),
    }

    def connect(self, **settings):
        return AzureIssues(TrackerSettings(**self.settings(settings)))

    async def comment_as(self, user, id, text):
        self.fake.comment(user, int(id), f"<div>{html.escape(text)} </div>")

    async def webhook(self, id, secret, *, elsewhere=False):
        item = {"id": int(id), "fields": {"System.TeamProject": "Other" if elsewhere else PROJECT}}
        return self.delivery("workitem.commented", item, secret)

    async def file_as(self, user, title, text, labels=()):
        fields = {"System.Title": title, "System.Description": f"<div>{html.escape(text)} </div>"}
        return str(self.fake.file(user, "Task", fields | {"System.Tags": "; ".join(labels)}))

    async def label_as(self, user, id, label):
        self.fake.edit(user, int(id), [{"op": "add", "path": "/fields/System.Tags", "value": label}])

    async def assign_as(self, user, id, assignee):
        self.fake.edit(user, int(id), [{"op": "add", "path": "/fields/System.AssignedTo", "value": assignee}])

    async def attach(self, id, name, content):
        file = {"rel": "AttachedFile", "url": self.fake.upload(content), "attributes": {"name": name}}
        self.fake.items[int(id)]["relations"].append(file)

    async def resave(self, id):
        """The worst that is reported of the editor: a <div> for each line, entities, and no classes."""

        def lines(block):
            texts = [line.replace("  ", "&nbsp; ").replace('"', "&quot;") for line in block[1].splitlines()]
            return "<pre><code>" + "".join(f"<div>{text or '<br>'}</div>" for text in texts) + "</code></pre>"

        page = self.fake.items[int(id)]["fields"]["System.Description"]
        page = re.sub(r"(?s)<pre><code[^>]*>(.*?)</code></pre>", lines, page).replace("</p>", " </p>\r\n")
        self.fake.revise(self.writer, int(id), {"System.Description": f"<div>{page}<div><br></div></div>"})


class ReposRig(Azure, CodeHostRig):
    routes = {"open": ("POST", "/pullrequests$"), "find": ("GET", "/pullrequests$")}

    def connect(self, **settings):
        return AzurePulls(RepoSettings(**self.settings(settings)))

    async def comment_as(self, user, id, text):
        self.fake.thread(user, int(id), text)

    async def webhook(self, id, secret, *, elsewhere=False):
        repository = {"name": "shop", "project": {"name": "Other" if elsewhere else PROJECT}}
        resource = {"comment": {"id": 1}, "pullRequest": {"pullRequestId": int(id), "repository": repository}}
        return self.delivery("ms.vss-code.git-pullrequest-comment-event", resource, secret)

    async def push(self, branch):
        return self.fake.push(branch)

    async def shown(self, id):
        pull = self.fake.pulls[int(id)]
        branches = (pull[end].removeprefix("refs/heads/") for end in ("sourceRefName", "targetRefName"))
        return PullDraft(*branches, pull["title"], pull["description"], pull["isDraft"])

    async def reviewers(self, id):
        return [person["uniqueName"] for person in self.fake.pulls[int(id)]["reviewers"]]

    async def merge(self, id):
        self.fake.pulls[int(id)]["status"] = "completed"
        del self.fake.branches[(await self.shown(id)).branch]

    async def close(self, id):
        self.fake.pulls[int(id)]["status"] = "abandoned"

    async def review_as(self, user, id, text, path, line):
        self.fake.thread(user, int(id), text, threadContext={"filePath": f"/{path}", "rightFileStart": {"line": line}})

    async def report_check(self, pull, name, state):
        held = self.fake.pulls[int(pull.id)]
        word = {"passed": "succeeded", "failed": "failed", "pending": "pending"}[state]
        status = {"id": len(held["_statuses"]) + 1, "iterationId": len(held["_iterations"])}
        held["_statuses"].insert(0, status | {"context": {"name": name}, "state": word})


@asynccontextmanager
async def tracker_rig(tmp_path):
    async with FakeAzureDevOps() as fake:
        yield BoardsRig(fake)


@asynccontextmanager
async def code_host_rig(tmp_path):
    async with FakeAzureDevOps() as fake:
        yield ReposRig(fake)
