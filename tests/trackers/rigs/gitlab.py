from contextlib import asynccontextmanager

from tests.fakes.gitlab import PATH, FakeGitLab
from tests.trackers.rigs import CodeHostRig, TrackerRig
from trackers.code_host import PullDraft
from trackers.gitlab.issues import GitLabIssues
from trackers.gitlab.pulls import GitLabPulls
from trackers.settings import RepoSettings, TrackerSettings
from trackers.tracker import Delivery


class OnGitLab:
    def __init__(self, fake, items):
        self.fake = fake
        self.items = items
        self.settings = {"type": "gitlab", "url": fake.repo_url, "token": fake.token}
        self.routes = {
            "create": ("POST", "/issues$"),
            "search": ("GET", "/issues$"),
            "read": ("GET", r"/issues/\d+$"),
            "comment": ("POST", "/notes$"),
            "open": ("POST", "/merge_requests$"),
            "find": ("GET", "/merge_requests$"),
        }

    def connection(self):
        return self.settings

    async def publish(self):
        self.fake.project["visibility"] = "public"

    async def comment_as(self, user, id, text):
        self.fake.add_note(user, self.items[int(id)], text)

    async def webhook(self, id, secret, *, elsewhere=False):
        headers, body = self.fake.webhook(self.items[int(id)], secret, "acme/other" if elsewhere else PATH)
        return Delivery(headers, {}, body)


class Issues(OnGitLab, TrackerRig):
    def connect(self, **settings):
        return GitLabIssues(TrackerSettings(**self.settings | settings))

    async def file_as(self, user, title, text, labels=()):
        return str(self.fake.add_issue(user, title, text, labels)["iid"])

    async def label_as(self, user, id, label):
        self.fake.add_label(user, self.items[int(id)], label)

    async def assign_as(self, user, id, assignee):
        self.fake.set_assignees(user, self.items[int(id)], [assignee])

    async def attach(self, id, name, content):
        self.fake.attach(self.items[int(id)], name, content)

    async def resave(self, id):
        issue = self.items[int(id)]
        issue["description"] = issue["description"].replace("\n", "\r\n")


class MergeRequests(OnGitLab, CodeHostRig):
    def connect(self, **settings):
        return GitLabPulls(RepoSettings(**self.settings | settings))

    async def push(self, branch):
        return self.fake.push(branch)

    async def shown(self, id):
        request = self.items[int(id)]
        return PullDraft(
            request["source_branch"],
            request["target_branch"],
            request["title"].removeprefix("Draft: "),
            request["description"],
            request["draft"],
        )

    async def reviewers(self, id):
        return [user["username"] for user in self.items[int(id)]["reviewers"]]

    async def merge(self, id):
        self.fake.merge(self.items[int(id)])

    async def close(self, id):
        self.items[int(id)]["state"] = "closed"

    async def review_as(self, user, id, text, path, line):
        position = {"old_path": path, "new_path": path, "old_line": None, "new_line": line}
        self.fake.add_note(user, self.items[int(id)], text, type="DiffNote", position=position)

    async def report_check(self, pull, name, state):
        status = {"passed": "success", "failed": "failed", "pending": "running"}[state]
        self.fake.add_status(pull.head, name, status)


@asynccontextmanager
async def tracker_rig(tmp_path):
    async with FakeGitLab() as fake:
        yield Issues(fake, fake.issues)


@asynccontextmanager
async def code_host_rig(tmp_path):
    async with FakeGitLab() as fake:
        yield MergeRequests(fake, fake.merge_requests)
