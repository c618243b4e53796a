"""Jira Cloud. `jira_data_center` uses the same rig."""

import hmac
import json
import re
from contextlib import asynccontextmanager

from tests.fakes.jira import FakeJira
from tests.trackers.rigs import TrackerRig
from trackers.jira.issues import JiraIssues
from trackers.settings import TrackerSettings
from trackers.tracker import Delivery


class JiraRig(TrackerRig):
    missing = "SHOP-9999"
    routes = {
        "create": ("POST", "/issue$"),
        "search": ("GET", r"\d/search"),
        "read": ("GET", r"/issue/SHOP-\d+$"),
        "comment": ("POST", "/comment$"),
    }

    def __init__(self, fake):
        self.fake = fake

    def connection(self):
        url = f"{self.fake.url}{self.fake.context}/browse/SHOP"
        email = self.fake.email if self.fake.cloud else None
        return {"type": "jira", "url": url, "token": self.fake.token, "email": email}

    def connect(self, **settings):
        return JiraIssues(TrackerSettings(**self.connection() | settings))

    def typed(self, text):
        paragraph = {"type": "paragraph", "content": [{"type": "text", "text": text}]}
        return {"type": "doc", "version": 1, "content": [paragraph]} if self.fake.cloud else text

    async def publish(self):
        self.fake.public = True

    async def comment_as(self, user, id, text):
        self.fake.comment(user, id, self.typed(text))

    async def webhook(self, id, secret, *, elsewhere=False):
        key = id.replace("SHOP", "SHOPS") if elsewhere else id
        body = json.dumps({"webhookEvent": "comment_created", "issue": {"key": key}}).encode()
        if not self.fake.cloud:
            return Delivery({}, {"token": secret}, body)
        return Delivery(
            {"x-hub-signature": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}, {}, body
        )

    async def file_as(self, user, title, text, labels=()):
        return self.fake.file(user, {"summary": title, "description": self.typed(text), "labels": list(labels)})

    async def label_as(self, user, id, label):
        self.fake.set_labels(user, id, [*self.fake.issues[id]["fields"]["labels"], label])

    async def assign_as(self, user, id, assignee):
        self.fake.set_assignee(user, id, assignee)

    async def attach(self, id, name, content):
        self.fake.attach(id, name, content)

    async def resave(self, id):
        fields = self.fake.issues[id]["fields"]
        if self.fake.cloud:
            for block in fields["description"]["content"]:
                block["attrs"] = block.get("attrs", {}) | {"localId": "0a1b2c"}
            fields["description"]["content"].append({"type": "paragraph", "content": []})
        else:
            text = re.sub(r"(?m)^ +", lambda indent: "\xa0" * len(indent[0]), fields["description"])
            fields["description"] = text.replace("\n{code}", "{code}").replace("\n", "\r\n") + "\r\n\r\n\xa0"


@asynccontextmanager
async def tracker_rig(tmp_path):
    async with FakeJira(cloud=True) as fake:
        yield JiraRig(fake)
