from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import Refused
from sandbox import changes
from sandbox.changes import FileChange
from sandbox.source import Entry, Source
from tests.support import commit, git

WHEN = datetime(2027, 1, 1, tzinfo=UTC)
LINES = "".join(f"line {number}\n" for number in range(20)).encode()


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin")
    commit(folder, {"a": LINES, "dir/b": b"b\r\n", "run": "#!/bin/sh\n"})
    return folder


def cloned(origin, to):
    git(origin, "clone", "-q", "--bare", "--no-local", ".", str(to))
    return Source(to)


@pytest.fixture(scope="module")
def base(origin, tmp_path_factory):
    return cloned(origin, tmp_path_factory.mktemp("here"))


@pytest.fixture(scope="module")
def elsewhere(origin, tmp_path_factory):
    return cloned(origin, tmp_path_factory.mktemp("elsewhere"))


def committed(parent, files):
    return changes.commit(changes.with_files(parent, files), parent, "Change", WHEN)


def test_changes_name_each_file_with_its_size_and_lines(base):
    head = changes.with_files(base, {"dir/b": b"caf\xe9\r\n", "run": None, "new/image": b"\0\1\2", "empty": b""})
    assert changes.changed(base, head) == [
        FileChange("dir/b", "modified", 6, ("café",), ("b",)),
        FileChange("empty", "added", 0),
        FileChange("new/image", "added", 3),
        FileChange("run", "deleted", 0, (), ("#!/bin/sh",)),
    ]
    assert "-b\n+café\n" in changes.diff(base, head)


def test_a_file_that_became_a_link_is_one_change(base):
    link = Entry("", str(base.repository.create_blob(b"dir/b")), 0o120000)
    head = changes.with_files(base, {"run": link})
    assert changes.changed(base, head) == [FileChange("run", "modified", 5, ("dir/b",), ("#!/bin/sh",))]
    assert "+dir/b" in changes.diff(base, head)
    assert changes.apply(base, changes.patch(base, head)).commit == head.commit


def test_a_move_reads_as_a_move(base):
    moved = changes.with_files(base, {"a": None, "moved": base.entry("a")})
    assert "rename to moved" in changes.diff(base, moved)
    assert [change.kind for change in changes.changed(base, moved)] == ["deleted", "added"]


@settings(max_examples=25)
@given(
    files=st.dictionaries(
        st.sampled_from(["a", "a/x", "dir", "dir/b", "dir/c d", "run", 'é"', ".gitattributes"]),
        st.none() | st.binary(max_size=30) | st.sampled_from([b"a \r\nb", b"* text eol=crlf\n", b"\n\n"]),
    )
)
def test_a_patch_rebuilds_the_same_commit_on_another_machine(base, elsewhere, files):
    head = changes.with_files(base, files)
    assert changes.apply(elsewhere, changes.patch(base, head)).commit == head.commit


def test_the_same_files_give_the_same_draft_however_they_were_reached(base):
    stepwise = changes.with_files(changes.with_files(base, {"x": b"1", "y/z": b""}), {"x": b"2", "y/z": None})
    assert stepwise.commit == changes.with_files(base, {"x": b"2"}).commit
    assert changes.with_files(stepwise, {"x": None, "absent/file": None}).commit == base.commit


def test_new_content_keeps_a_file_executable(base):
    assert changes.with_files(base, {"run": b"new"}).entry("run").mode == 0o100755


@pytest.mark.parametrize("path", ["../x", "/x", ".git/config", "a//b", "", "dir/../a"])
def test_a_path_that_git_cannot_hold_is_refused(base, path):
    with pytest.raises(Refused):
        changes.with_files(base, {path: b""})


def test_a_patch_that_does_not_fit_is_refused(base):
    stored = changes.patch(base, changes.with_files(base, {"dir/b": b"mine"}))
    with pytest.raises(Refused, match="dir/b"):
        changes.apply(changes.with_files(base, {"dir/b": b"theirs"}), stored)


def test_a_commit_is_ours_and_repeatable(base, elsewhere):
    made = committed(base, {"x": b"1"})
    assert made.commit == committed(elsewhere, {"x": b"1"}).commit
    assert git(base.git_dir, "log", "-1", "--format=%an %s %P", made.commit) == f"Threadsmith Change {base.commit}"
    assert changes.contains(made, base.commit) and changes.contains(made, made.commit)
    assert not changes.contains(base, made.commit) and not changes.contains(made, "1" * 40)


def test_work_is_carried_onto_other_changes_to_the_same_file(base):
    work = changes.with_files(base, {"a": LINES.replace(b"line 0", b"ours")})
    theirs = committed(base, {"a": LINES.replace(b"line 19", b"theirs")})
    carried, conflicts = changes.carry(work, base, theirs)
    assert carried.read("a") == LINES.replace(b"line 0", b"ours").replace(b"line 19", b"theirs")
    assert changes.contains(carried, theirs.commit) and not conflicts


def test_in_a_conflict_their_file_stays_and_is_named(base):
    work = changes.with_files(base, {"a": b"1", "run": None, "new": b"ours"})
    carried, conflicts = changes.carry(work, base, committed(base, {"a": b"2", "run": b"2"}))
    assert conflicts == ["a", "run"]
    assert [carried.read(path) for path in ("a", "run", "new")] == [b"2", b"2", b"ours"]
