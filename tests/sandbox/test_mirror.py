import asyncio
import shutil

import pytest

from core.errors import ConfigError, NotFound, Refused
from sandbox import changes, mirror
from sandbox.dependencies import Dependencies
from sandbox.git import GitError, Login
from sandbox.mirror import Mirror
from sandbox.settings import CodeSettings
from sandbox.workspaces import WorkspaceFactory
from tests.fakes.git_http import GitHttp
from tests.fakes.service import FakeService
from tests.support import commit, eventually, git

TOKEN = "mirror-token-6f1c2a"


@pytest.fixture
def origin(tmp_path):
    commit(tmp_path / "origin", {"a": "1"}, branch="trunk")
    commit(tmp_path / "origin", {"a": "2"})
    return tmp_path / "origin"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
async def host(origin, tmp_path):
    service = FakeService()
    service.shop, service.library = (
        GitHttp(service.app, f"acme/{name}", lambda password, _: password == TOKEN) for name in ("shop", "library")
    )
    service.shop.host(origin, tmp_path / "hosted.git")
    async with service:
        service.address = f"{service.url}/acme/shop"
        yield service


def login(url, token=TOKEN):
    async def ask():
        return Login(url, "git", token)

    return ask


def change(source, text=b"ours"):
    return changes.with_files(source, {"a": text}).commit


@pytest.mark.parametrize("in_address", [False, True])
async def test_a_private_repository_works_and_its_token_is_in_no_file_or_argument(
    host, cache, tmp_path, monkeypatch, in_address
):
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {tmp_path}/saved\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "arguments"))
    with_token = host.address.replace("//", f"//git:{TOKEN}@")
    private = Mirror(with_token, cache) if in_address else Mirror(host.address, cache, login(host.address))
    ours = change(await private.latest())
    await private.push(ours, "fix/1")
    await private.refresh()
    assert host.shop.tip("fix/1") == private.tip("fix/1") == ours
    assert "git-remote-http" in (tmp_path / "arguments").read_text()
    assert [file for file in tmp_path.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()] == []
    assert TOKEN not in private.url


@pytest.mark.parametrize("in_address", [False, True])
async def test_a_wrong_token_gives_the_fix_and_is_not_repeated(host, cache, in_address):
    wrong = "expired-token-91b7"
    url = host.address.replace("//", f"//git:{wrong}@") if in_address else host.address
    with pytest.raises(GitError, match=r"Cannot read .*token is set") as failure:
        await Mirror(url, cache, login(url, wrong)).latest()
    assert wrong not in str(failure.value)
    assert (await Mirror(host.address, cache, login(host.address)).latest()).text("a") == "2"


async def test_a_token_goes_only_to_its_own_host(host, cache):
    async with FakeService() as other:
        with pytest.raises(GitError, match="Cannot read"):
            await Mirror(host.address, cache, login(other.url)).latest()


async def test_a_fresh_token_is_taken_at_push_time(host, cache):
    tokens = [TOKEN]

    async def current():
        return Login(host.address, "git", tokens[-1])

    private = Mirror(host.address, cache, current)
    ours = change(await private.latest())
    tokens.append("expired-by-now")
    with pytest.raises(GitError, match="Cannot push fix/1"):
        await private.push(ours, "fix/1")
    tokens.append(TOKEN)
    await private.push(ours, "fix/1")
    assert host.shop.tip("fix/1") == ours


async def test_a_private_submodule_with_an_ssh_address_is_fetched_with_the_token(host, origin, cache, tmp_path):
    pinned = commit(tmp_path / "library", {"code": "shared\n"})
    host.library.host(tmp_path / "library", tmp_path / "library.git")
    (origin / "lib").mkdir()
    git(origin, "update-index", "--add", "--cacheinfo", f"160000,{pinned},lib")
    commit(origin, {".gitmodules": '[submodule "lib"]\npath = lib\nurl = git@127.0.0.1:acme/library.git\n'})
    git(origin, "push", "-q", str(host.shop.folder), "trunk")
    private = Mirror(host.address, cache, login(host.address))
    source, workspace_factory = await private.latest(), WorkspaceFactory(private, CodeSettings(), cache)
    async with workspace_factory.fresh(source, await workspace_factory.dependencies(source, None)) as workspace:
        assert (await workspace.run("cat lib/code")).output == "shared\n"


@pytest.mark.parametrize(("status", "after"), [(429, False), (503, False), (502, True)])
async def test_clone_fetch_and_push_outlast_an_outage(host, cache, status, after):
    private = Mirror(host.address, cache, login(host.address))
    host.fail("POST", "upload-pack", status, after=after)
    ours = change(await private.latest())
    host.fail("POST", "receive-pack", status, after=after)
    await private.push(ours, "fix/1")
    host.fail("GET", "info/refs", status, after=after)
    await private.refresh()
    assert host.shop.tip("fix/1") == private.tip("fix/1") == ours


async def test_an_outage_that_lasts_is_reported(host, cache):
    host.fail("GET", "info/refs", 503, times=99)
    with pytest.raises(GitError, match=r"Cannot read .*503"):
        await Mirror(host.address, cache, login(host.address)).latest()


async def test_the_remote_says_which_branch_is_the_default_even_after_a_rename(host, cache):
    private = Mirror(host.address, cache, login(host.address))
    await private.latest()
    assert private.default_branch == "trunk"
    git(host.shop.folder, "branch", "-m", "trunk", "trunk/next")
    await private.refresh()
    assert (private.default_branch, private.tip("trunk")) == ("trunk/next", None)
    assert (await private.latest()).text("a") == "2"


async def test_readers_get_the_cached_copy_while_a_refresh_waits(host, origin, cache, monkeypatch):
    private = Mirror(host.address, cache, login(host.address))
    old = await private.latest()
    new = commit(origin, {"a": "3"})
    git(origin, "push", "-q", str(host.shop.folder), "trunk")
    monkeypatch.setattr(mirror, "FRESH_SECONDS", 0)
    held = host.hold("GET", "info/refs")
    assert (await private.latest()).commit == old.commit
    await held.reached.wait()
    assert (await private.latest()).commit == old.commit
    held.release.set()
    await eventually(lambda: private.tip("trunk") == new)
    await private.refresh()


async def test_a_transfer_that_hangs_ends_at_the_timeout(host, cache):
    held = host.fail("GET", "info/refs", None, times=99)
    with pytest.raises(GitError, match="did not finish within"):
        await Mirror(host.address, cache, timeout=0.2).latest()
    held.release.set()


@pytest.mark.parametrize("kind", ["plain", "bare", "shallow", "detached", "worktree"])
async def test_a_local_origin_of_any_kind_is_read_followed_and_pushed_to(origin, cache, tmp_path, kind):
    local = tmp_path / "local"
    if kind == "worktree":
        git(origin, "worktree", "add", "-q", "-b", "side", str(local))
    else:
        options = {"bare": ["--bare"], "shallow": ["--depth=1"]}.get(kind, [])
        git(origin, "clone", "-q", *options, origin.as_uri(), str(local))
    if kind == "detached":
        git(local, "checkout", "-q", "--detach")
    copy = Mirror(str(local), cache)
    assert (await copy.latest()).text("a") == "2"
    if kind == "bare":
        commit(origin, {"a": "3"})
        git(origin, "push", "-q", str(local), "trunk")
    else:
        commit(local, {"a": "3"})
    source = await copy.latest()
    assert source.text("a") == "3"
    await copy.push(change(source), "fix/1")
    assert git(local, "show", "fix/1:a") == "ours"
    assert kind == "bare" or git(local, "status", "--short") == ""
    async with WorkspaceFactory(copy, CodeSettings(), cache).fresh(source, Dependencies()) as workspace:
        assert (await workspace.run("git rev-list --count HEAD")).output == ("2\n" if kind == "shallow" else "3\n")


async def test_a_mirror_does_not_lean_on_objects_that_its_origin_borrows(origin, cache, tmp_path):
    git(origin, "clone", "-q", "--shared", ".", str(tmp_path / "borrower"))
    copy = Mirror(str(tmp_path / "borrower"), cache)
    tip = (await copy.latest()).commit
    shutil.rmtree(origin)
    assert copy.at(tip).text("a") == "2"


async def test_a_push_never_overwrites_and_never_goes_to_a_default_or_base_branch(origin, cache):
    git(origin, "branch", "develop")
    copy = Mirror(str(origin), cache, base_branch="develop")
    source = await copy.latest()
    for branch in ("trunk", "develop"):
        with pytest.raises(Refused, match="never pushes"):
            await copy.push(change(source), branch)
    await copy.push(change(source, b"theirs"), "fix/1")
    with pytest.raises(GitError, match="Cannot push"):
        await copy.push(change(source), "fix/1")
    assert git(origin, "show", "fix/1:a") == "theirs"


async def test_two_processes_share_a_mirror_and_a_killed_fetch_does_not_block_it(origin, cache):
    first, second = await asyncio.gather(*(Mirror(str(origin), cache).latest() for _ in range(2)))
    assert first.commit == second.commit
    (first.git_dir / "refs/heads/trunk.lock").touch()
    new = commit(origin, {"a": "3"})
    assert (await Mirror(str(origin), cache).having(new)).text("a") == "3"


async def test_an_origin_with_nothing_to_read_says_what_to_do(origin, cache, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    for _ in range(2):
        with pytest.raises((ConfigError, NotFound), match="has no commit"):
            await Mirror(str(tmp_path / "empty"), cache).latest()
    with pytest.raises(ConfigError, match="base_branch"):
        await Mirror(origin.as_uri(), cache, base_branch="absent").latest()
    with pytest.raises(GitError, match="Check the address"):
        await Mirror(str(tmp_path / "nowhere"), cache).latest()


@pytest.mark.parametrize("turns", range(0, 24, 3))
async def test_closing_ends_a_refresh_however_far_it_has_come(tmp_path, turns):
    commit(tmp_path / "origin", {"a": "1"})
    await Mirror((tmp_path / "origin").as_uri(), tmp_path).refresh()
    mirror, before = Mirror((tmp_path / "origin").as_uri(), tmp_path), asyncio.all_tasks()
    await mirror.latest()
    for _ in range(turns):
        await asyncio.sleep(0)
    await mirror.close()
    assert [task for task in asyncio.all_tasks() - before if "filelock" not in repr(task)] == []


async def test_what_a_person_only_stashed_or_staged_stays_out_of_the_mirror(origin, cache):
    (origin / "a").write_text("a stashed password")
    git(origin, "stash")
    (origin / "b").write_text("a staged password")
    git(origin, "add", "b")
    private = [git(origin, "rev-parse", name) for name in ("stash:a", ":b")]

    source = await Mirror(str(origin), cache).latest()

    objects = git(source.git_dir, "cat-file", "--batch-all-objects", "--batch-check")
    assert source.commit in objects
    assert not any(id in objects for id in private)


async def test_a_partial_clone_can_be_mirrored(origin, cache, tmp_path):
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", origin.as_uri(), "partial")

    source = await Mirror(str(tmp_path / "partial"), cache).latest()

    assert source.commit == git(origin, "rev-parse", "HEAD")
