"""What is known about a push before it is made."""

import pytest

from core.errors import Refused
from sandbox.mirror import Mirror
from tests.support import commit, git


@pytest.fixture
def origin(tmp_path):
    commit(tmp_path / "origin", {"a.txt": "a\n"})
    return tmp_path / "origin"


async def check_push(origin, branch):
    mirror = Mirror(str(origin), origin.parent / "mirrors")
    await mirror.refresh()
    await mirror.check_push(branch)


async def test_checking_a_push_changes_no_branch(origin):
    before = git(origin, "for-each-ref")
    await check_push(origin, "fix/1")
    assert git(origin, "for-each-ref") == before


@pytest.mark.parametrize("other", ["fix", "fix/1/old"])
async def test_a_name_that_clashes_with_another_branch_is_refused(origin, other):
    git(origin, "branch", other)
    with pytest.raises(Refused, match=f"beside the branch {other} "):
        await check_push(origin, "fix/1")


@pytest.mark.parametrize("name", ["my bot/issue-1", "bot..issue-1", "/issue-1"])
async def test_a_name_that_git_does_not_allow_is_refused(origin, name):
    with pytest.raises(Refused, match="branch_prefix"):
        await check_push(origin, name)


async def test_a_branch_that_a_second_working_tree_has_checked_out_is_refused(origin, tmp_path):
    git(origin, "worktree", "add", "-q", "-b", "fix/1", str(tmp_path / "second"))
    with pytest.raises(Refused, match="is checked out"):
        await check_push(origin, "fix/1")
