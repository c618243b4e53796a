"""What is particular to GitHub, and the addresses and network failures that the forges share."""

import asyncio
import socket
import ssl
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from core import retry
from core.errors import ConfigError, NotFound, Refused, Unavailable, Unclear
from core.redaction import redact
from tests.fakes.github import Answer, FakeGitHub, app_keys
from tests.fakes.service import FakeService
from tests.support import commit, git
from tests.trackers.rigs.github import Issues, Pulls
from trackers.code_host import PullDraft, PullState
from trackers.github import locate
from trackers.github.api import GitHubApi
from trackers.github.uploads import uploads_in
from trackers.repository import repository
from trackers.settings import RepoSettings
from trackers.tracker import Delivery, Kind, NewTicket, Query

DRAFT = NewTicket("A bug", "Words", ("bug",), Kind.BUG)
PULL = PullDraft("work", "main", "A fix", "Words")


@pytest.fixture
async def fake():
    async with FakeGitHub() as fake:
        fake.branches["work"] = "1" * 40
        yield fake


@pytest.fixture
def tracker(fake):
    return Issues(fake).tracker


@pytest.fixture
def host(fake):
    return Pulls(fake).host


@pytest.mark.parametrize(
    ("url", "address", "api"),
    [
        ("https://github.com/Acme/Shop", "https://github.com/acme/shop", "https://api.github.com"),
        ("https://me:secret@github.com/acme/shop.git/", "https://github.com/acme/shop", "https://api.github.com"),
        ("https://github.com/acme/shop/issues?q=bug", "https://github.com/acme/shop", "https://api.github.com"),
        ("https://www.github.com/acme/shop", "https://github.com/acme/shop", "https://api.github.com"),
        ("git@github.com:acme/shop.git", "https://github.com/acme/shop", "https://api.github.com"),
        ("ssh://git@git.example:2222/acme/shop", "https://git.example/acme/shop", "https://git.example/api/v3"),
        ("http://git.example:81/acme/issues", "http://git.example:81/acme/issues", "http://git.example:81/api/v3"),
        ("https://acme.ghe.com/acme/shop", "https://acme.ghe.com/acme/shop", "https://api.acme.ghe.com"),
    ],
)
def test_every_spelling_gives_one_address_and_its_api(url, address, api):
    settings = RepoSettings(url=url)
    assert (locate(settings).address, GitHubApi(settings).root) == (address, api)


@pytest.mark.parametrize(
    "url",
    ["", "acme/shop", "/srv/acme/shop", "https://github.com/acme", "http://[", "https://github.com/a/b/tree/main"],
)
def test_an_address_that_names_no_repository_is_a_config_error(url):
    with pytest.raises(ConfigError, match="OWNER/NAME"):
        locate(RepoSettings(url=url))


async def test_an_app_signs_in_once_and_renews_a_token_near_its_end(fake, monkeypatch):
    pem, fake.app_key = app_keys()
    monkeypatch.setenv("GITHUB_APP_ID", "7")
    monkeypatch.setenv("GITHUB_APP_PRIVATE_KEY", pem.replace("\n", "\\n"))
    host = Pulls(fake).connect(token=None)
    fake.app_token_lasts = timedelta(minutes=5)
    ending = await host.credentials()
    fake.app_token_lasts = timedelta(hours=1)
    (fresh,) = set(await asyncio.gather(*(host.credentials() for _ in range(5))))
    assert fresh != ending and fresh.token not in redact(fresh.token)
    assert fake.count("POST", "access_tokens") == 2
    assert await host.can_write("threadsmith[bot]") and not await host.can_write("another[bot]")
    assert (await Issues(fake).connect(token=None).create(DRAFT, "abc")).labels == ("bug",)
    assert (await Pulls(fake).host.credentials()).token == fake.token


async def test_an_app_in_the_config_comes_before_a_token(fake):
    pem, fake.app_key = app_keys()
    host = Pulls(fake).connect(app_id=7, private_key=pem)
    assert (await host.credentials()).token != fake.token and await host.find("work") is None


@pytest.mark.parametrize(
    ("key", "cause"), [(None, "GITHUB_APP_PRIVATE_KEY"), ("app.pem", "not usable"), (..., "installed")]
)
async def test_an_app_that_cannot_sign_in_says_why(fake, key, cause):
    with pytest.raises(ConfigError, match=cause):
        await Issues(fake).connect(token=None, app_id=7, private_key=app_keys()[0] if key is ... else key).read("1")


async def test_labels_that_github_would_drop_are_refused(fake, tracker):
    fake.access["bot"] = "read"
    with pytest.raises(Refused, match="Nothing was filed"):
        await tracker.create(DRAFT, "abc")
    assert not fake.issues
    fake.add_issue("dana", "Theirs", labels=["bug"])
    with pytest.raises(Refused, match="did not change the label phase"):
        await tracker.label("1", add=["phase"])
    with pytest.raises(Refused, match="did not change the label bug"):
        await tracker.label("1", remove=["bug"])


async def test_the_issue_type_and_extra_fields_are_sent_and_a_refused_field_is_named(fake):
    tracker = Issues(fake).connect(issue_types={"bug": "Bug"}, fields={"milestone": 3, "labels": ["web"]})
    await tracker.create(DRAFT, "abc")
    assert fake.issues[1]["_sent"].items() >= {"type": "Bug", "milestone": 3, "labels": ["bug", "web"]}.items()
    with pytest.raises(Refused, match="name is invalid"):
        await tracker.label("1", add=["x" * 51])


async def test_a_pull_request_is_no_ticket(fake, tracker, host):
    pull = await host.open(PULL)
    assert await tracker.search(Query()) == []
    with pytest.raises(NotFound, match="is a pull request"):
        await tracker.read(pull.id)
    headers, body = fake.webhook(pull.id, "secret")
    assert tracker.tickets_in(Delivery(headers, {}, body), "secret") == []


async def test_an_id_never_reaches_another_path(fake, tracker):
    with pytest.raises(NotFound):
        await tracker.close("../../other/issues/1")
    assert fake.requests == []


async def test_the_hourly_rate_limit_is_waited_out_or_reported(fake, tracker):
    for reset in (time.time() - 1, time.time() + 3000):
        fake.fail("GET", "/issues$", 403, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(reset))})
    with pytest.raises(Unavailable, match="rate limit") as raised:
        await tracker.search(Query())
    assert raised.value.retry_after > 2000 and fake.count("GET", "/issues$") == 2


async def test_a_call_that_gets_no_answer_times_out(fake, tracker, monkeypatch):
    monkeypatch.setattr(retry, "TIMEOUT_SECONDS", 1)
    held = fake.hold("POST", "/comments$")
    with pytest.raises(Unclear, match="did not answer"):
        await tracker.comment("1", "Hello", None)
    held.release.set()


async def test_a_refused_connection_is_not_unclear(fake):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="could not be reached") as raised:
            await Issues(fake).connect(api_url=f"http://127.0.0.1:{closed.getsockname()[1]}").comment("1", "Hi", None)
    assert not isinstance(raised.value, Unclear)


async def test_an_untrusted_certificate_is_named(fake, tmp_path):
    pem, public = app_keys()
    name = x509.Name.from_rfc4514_string("CN=test")
    today = datetime.now(UTC)
    certificate = x509.CertificateBuilder(name, name, public, 1, today, today + timedelta(days=1)).sign(
        serialization.load_pem_private_key(pem.encode(), None), hashes.SHA256()
    )
    (tmp_path / "server.pem").write_bytes(pem.encode() + certificate.public_bytes(serialization.Encoding.PEM))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "server.pem")
    server = TestServer(web.Application())
    await server.start_server(ssl=context)
    async with server:
        with pytest.raises(ConfigError, match="REQUESTS_CA_BUNDLE"):
            await Issues(fake).connect(api_url=f"https://127.0.0.1:{server.port}").read("1")


async def test_a_web_page_in_place_of_the_api_names_the_setting(fake):
    async def page(request):
        return web.Response(text="<html>Sign in</html>", content_type="text/html")

    proxy = FakeService()
    proxy.app.router.add_get("/{path:.*}", page)
    async with proxy:
        with pytest.raises(Refused, match="api_url"):
            await Issues(fake).connect(api_url=proxy.url).read("1")


async def test_a_write_whose_answer_a_proxy_replaced_is_in_doubt_and_not_refused(fake):
    async def page(request):
        return web.Response(text="<html>Created</html>", content_type="text/html", status=201)

    proxy = FakeService()
    proxy.app.router.add_post("/{path:.*}", page)
    async with proxy:
        with pytest.raises(Unclear):
            await Issues(fake).connect(api_url=proxy.url).comment("1", "Hello", "abc")
    assert proxy.count("POST", "comments") == 1


async def test_a_label_is_removed_only_once_its_successor_is_there(fake, tracker):
    fake.add_issue("dana", "Theirs", labels=["old"])
    fake.fail("POST", "/labels$", 422)
    with pytest.raises(Refused):
        await tracker.label("1", add=["new"], remove=["old"])
    assert list((await tracker.read("1")).labels) == ["old"]


async def test_a_label_given_by_id_is_refused(fake):
    with pytest.raises(Refused, match="by name"):
        await Issues(fake).connect(fields={"labels": [3]}).create(DRAFT, "abc")


async def test_links_are_sub_issues_and_dependencies(fake, tracker):
    epic, first, second, other = (fake.add_issue("dana", title) for title in "abcd")
    await tracker.link("3", parent="1", requires=["2"])
    assert (second["_parent"], second["_blockers"]) == (epic["number"], [first["number"]])
    with pytest.raises(Refused, match="#3 could not be given the parent #4"):
        await tracker.link("3", parent=str(other["number"]))
    with pytest.raises(Refused, match="#3 could not be given the parent #99"):
        await tracker.link("3", parent="99")


async def test_a_server_without_links_leaves_them_to_the_text(fake, tracker):
    fake.has_links = False
    for title in "abc":
        fake.add_issue("dana", title)
    await tracker.link("3", parent="1", requires=["2"])
    assert await tracker.linked("3") == []


def test_only_githubs_own_uploads_are_attachments():
    ours = ["https://private-user-images.githubusercontent.com/1/a.png?jwt=x", "https://github.com/acme/shop/files/1/b"]
    others = [
        *("https://github.com/acme/other/files/1/c", "https://github.com/user-attachments/../acme/other/raw/main/d"),
        *("https://camo.githubusercontent.com/e", "https://github.com.example/user-attachments/f", "#top", "http://["),
    ]
    html = "".join(f'<a href="{url}">x</a>' for url in ours + others)
    assert [file.url for file in uploads_in([(html, None)], repository("https://github.com/acme/shop"))] == ours


async def test_without_drafts_the_title_says_draft(fake, host):
    fake.has_drafts = False
    pull = await host.open(replace(PULL, is_draft=True))
    assert pull.is_draft and fake.pulls[1]["title"] == "[Draft] A fix"
    for is_draft in (False, True):
        await host.update(pull.id, replace(PULL, is_draft=is_draft))
        assert (await host.find("work")).is_draft == is_draft


async def test_a_pull_request_that_someone_retargeted_is_not_opened_again(fake, host):
    pull = await host.open(PULL)
    fake.pulls[1]["base"]["ref"] = "release"
    assert (await host.open(PULL)).id == pull.id


async def test_people_and_teams_are_asked_to_review(fake, host):
    pull = await host.open(PULL)
    for reviewer in ("@dana", "acme/checkout"):
        await host.ask_to_review(pull.id, reviewer)
    assert [user["login"] for user in fake.pulls[1]["requested_reviewers"]] == ["dana"]
    assert fake.pulls[1]["requested_teams"] == [{"slug": "checkout"}]


async def test_a_review_is_a_comment_once_submitted(fake, host):
    pull = await host.open(PULL)
    fake.add_review("dana", 1, "Needs a test", "CHANGES_REQUESTED")
    fake.add_review("bot", 1, "Half a thought", "PENDING")
    assert [comment.body for comment in await host.comments(pull.id)] == ["Needs a test"]


async def test_a_passing_namesake_hides_no_failure_and_statuses_count(fake, host):
    pull = await host.open(PULL)
    for suite, conclusion in enumerate(("cancelled", "timed_out", "skipped")):
        fake.add_check_run(pull.head, "test", conclusion, conclusion, suite)
    fake.add_status(pull.head, "deploy", "error")
    failed = await host.failed_checks(pull)
    assert [(check.name, check.summary) for check in failed] == [("test", "timed_out"), ("deploy", "")]


async def test_the_credentials_clone_and_push_and_the_pull_request_has_that_commit(fake, host, tmp_path):
    commit(tmp_path / "source", {"cart.py": "total = 0\n"})
    fake.git.host(tmp_path / "source", tmp_path / "shop.git")
    with pytest.raises(Refused, match="head is invalid"):
        await host.open(PULL)
    with pytest.raises(AssertionError, match="Authentication failed"):
        await asyncio.to_thread(git, tmp_path, "ls-remote", fake.repo_url.replace("//", "//me:wrong@"))
    credentials = await host.credentials()
    url = fake.repo_url.replace("//", f"//{credentials.user}:{credentials.token}@")
    await asyncio.to_thread(git, tmp_path, "clone", url, "clone")
    head = commit(tmp_path / "clone", {"cart.py": "total = 1\n"})
    await asyncio.to_thread(git, tmp_path / "clone", "push", f"{url}.git", "HEAD:refs/heads/work")
    assert (await host.open(PULL)).head == head
    fake.merge(1)
    assert (await host.find("work")).state is PullState.MERGED
    assert git(fake.git.folder, "show", "main:cart.py") == "total = 1"


async def test_a_native_stack_grows_at_its_top_and_is_dissolved_for_a_new_base(fake):
    host = Pulls(fake).host
    fake.stacks = {}
    fake.branches |= dict.fromkeys(("second", "third", "beside"), "2" * 40) | {"third": "3" * 40}
    await host.open(PULL)
    for branch, base, below in (("second", "work", "1"), ("third", "second", "2"), ("beside", "work", "1")):
        pull = await host.open(replace(PULL, branch=branch, base=base))
        await host.stack(pull.id, on=below)
        await host.stack(pull.id, on=below)
    assert list(fake.stacks.values()) == [[1, 2, 3]]

    await host.retarget("2", "main")
    assert (fake.stacks, (await host.find("second")).base) == ({}, "main")


async def test_each_reviewer_counts_with_their_latest_verdict(fake):
    host = Pulls(fake).host
    pull = await host.open(PULL)
    for user, state, verdict in (
        ("dana", "CHANGES_REQUESTED", "changes requested"),
        ("sam", "APPROVED", "changes requested"),
        ("dana", "COMMENTED", "changes requested"),
        ("dana", "APPROVED", "approved"),
    ):
        fake.add_review(user, pull.id, "", state)
        assert await host.verdict(pull.id) == verdict


async def test_issues_that_are_switched_off_are_named_with_the_fix(fake, tracker):
    fake.has_issues = False
    for attempt in (tracker.probe(tries_writing=True), tracker.create(NewTicket("T", "B"), "0123456789abcdef")):
        with pytest.raises(Refused, match=r"switched off.*Settings"):
            await attempt


async def test_the_older_wording_of_the_rate_limit_is_a_rate_limit(fake, tracker, monkeypatch):
    def refuse(request):
        raise Answer(403, "You have triggered an abuse detection mechanism. Please wait a few minutes.")

    monkeypatch.setattr(fake, "_caller", refuse)
    monkeypatch.setattr(retry, "ATTEMPTS", 1)
    with pytest.raises(Unavailable) as raised:
        await tracker.search(Query())
    assert raised.value.retry_after == 60


async def test_a_token_that_cannot_read_logs_is_told_so(fake, host):
    fake.denied = {"actions=read"}
    assert "Actions: read" in await host.probe()
