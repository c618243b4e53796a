"""Compares and makes commits in a repository's objects, with no checkout.

Work in progress is a *draft*: a commit whose id depends only on its files and on the real commit beneath it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from tempfile import TemporaryDirectory
from typing import Literal

import pygit2
from pygit2.enums import DeltaStatus, FileMode, MergeFlag, SortMode

from core.errors import Refused
from sandbox.authorship import THREADSMITH, Author
from sandbox.git import GitError, plumbing
from sandbox.notebooks import is_notebook
from sandbox.readable import MAX_TEXT_BYTES, as_utf8
from sandbox.source import Entry, Source, normal_path

_EMAIL = THREADSMITH.email
_DRAFT = "Uncommitted work\n"

Kind = Literal["added", "modified", "deleted"]
_KINDS: dict[DeltaStatus, Kind] = {DeltaStatus.ADDED: "added", DeltaStatus.DELETED: "deleted"}


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: Kind
    size: int
    """The file's size in bytes after the change."""
    added_lines: tuple[str, ...] = ()
    removed_lines: tuple[str, ...] = ()


def changed(base: Source, head: Source) -> list[FileChange]:
    """List the changed files. A renamed file is one deleted and one added. A binary file has no lines."""
    patches = defaultdict(list)  # a file that became a link has two
    for file in filter(None, base.tree.diff_to_tree(head.tree)):
        patches[file.delta.new_file.raw_path].append(file)
    return [_file_change(path, found, head.repository) for path, found in patches.items()]


def diff(base: Source, head: Source) -> str:
    """Return a diff for people and models to read. To store a change, use `patch`."""
    difference = base.tree.diff_to_tree(head.tree)
    difference.find_similar()
    patches = [_as_text(file, head.repository) for file in difference if file]
    return b"".join(file.data for file in patches).decode(errors="replace").replace("\r\n", "\n")


def _as_text(file: pygit2.Patch, repository: pygit2.Repository) -> pygit2.Patch:
    """Return the patch between the readable texts of a file in another encoding, and any other patch as it is."""
    old = file.delta.old_file
    new = file.delta.new_file
    if file.delta.status not in (DeltaStatus.MODIFIED, DeltaStatus.ADDED):
        return file
    path = new.raw_path.decode(errors="replace")
    # A notebook stays JSON, since its view would hide a secret in a long output.
    if new.mode == FileMode.COMMIT or is_notebook(path) or max(old.size, new.size) > MAX_TEXT_BYTES:
        return file
    stored = [repository.odb.read(side.id)[1] if side.mode else b"" for side in (old, new)]
    before, after = (as_utf8(path, content) for content in stored)
    if [before, after] == stored or before == after:
        return file
    return pygit2.Patch.create_from(before if old.mode else None, after, old_as_path=path, new_as_path=path)


def patch(base: Source, head: Source) -> bytes:
    return plumbing(head.git_dir, "diff-tree", "-p", "--binary", "--full-index", base.commit, head.commit)


def apply(base: Source, patch: bytes) -> Source:
    if not patch:
        return base
    with TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        plumbing(base.git_dir, "read-tree", base.commit, env=index)
        try:
            plumbing(base.git_dir, "apply", "--cached", "--whitespace=nowarn", env=index, stdin=patch)
        except GitError as error:
            raise Refused(f"The stored changes do not fit commit {base.commit[:10]}: {error}") from None
        return _draft(base, pygit2.Oid(hex=plumbing(base.git_dir, "write-tree", env=index).decode().strip()))


def with_files(base: Source, files: Mapping[str, bytes | Entry | None]) -> Source:
    """Return `base` with files written (bytes), taken from another commit (an `Entry`) or deleted (None)."""
    if not files:
        return base
    for path in files:
        if not normal_path(path) or {"", ".", ".."} & set(path.split("/")):
            raise Refused(f"{path!r} is not the plain path of a file in the repository.")
        if path.encode(errors="replace").decode() != path:
            raise Refused(f"The name {path!a} is not UTF-8. Rename that file.")
    return _draft(base, _edited(base.repository, base.tree, files).write())


def with_paths_from(base: Source, paths: Iterable[str], *, of: Source) -> Source:
    """Return `base` with these paths as another commit has them, or lacks them."""
    return with_files(base, {path: of.entry(path) for path in paths})


def with_tree(base: Source, tree: pygit2.Oid) -> Source:
    """Return `base` with these files instead of its own."""
    return _draft(base, tree)


def wip_commit(content: Source, on: Source) -> Source:
    """Return the files of `content` as uncommitted work on another commit."""
    return on if content.tree_id == on.tree_id else _draft(on, content.tree.id)


def commit(
    content: Source, parent: Source, message: str, when: datetime, *, merged: str = "", author: Author = THREADSMITH
) -> Source:
    """Return the files of `content` as a commit on `parent`, which also merges the commit `merged` if one is given.

    The same arguments give the same id.
    """
    message = message.replace("\0", "").strip() + "\n"
    parents = [parent.commit, merged] if merged else [parent.commit]
    return _write(parent, content.tree.id, parents, message, int(when.timestamp()), author)


def made_earlier(tip: Source, content: Source, parent: Source, when: datetime) -> Source | None:
    """Return the commit in the history of `tip` that put these files on `parent` at that time.

    Making it again need not give the same id, since signatures differ from one time to the next.
    """
    wanted = (content.tree.id, parent.commit, int(when.timestamp()))
    for each in _commits_between(parent, tip):
        if (each.tree_id, str(each.parent_ids[0]), each.commit_time) == wanted:
            return Source(tip.git_dir, str(each.id))
    return None


def carry(work: Source, on: Source, onto: Source) -> tuple[Source, list[str]]:
    """Move work that was done `on` one commit `onto` another.

    Also return the files where both changed the same lines. Those are left as `onto` has them.
    """
    conflicts: set[str] = set()
    while True:
        merged = onto.repository.merge_trees(on.tree.id, work.tree.id, onto.tree.id, flags=MergeFlag(0))
        if not merged.conflicts:
            return _draft(onto, merged.write_tree(onto.repository)), sorted(conflicts)
        paths = {side.path for sides in merged.conflicts for side in sides if side}
        if paths <= conflicts:
            raise Refused(f"The work conflicts with the branch in {', '.join(sorted(paths))}. Start a new run.")
        conflicts |= paths
        work = with_paths_from(work, paths, of=on)


def before_our_commits(
    base: Source, tip: Source, our_commits: Sequence[str], landed: Sequence[str] = ()
) -> dict[str, Entry | None]:
    """Return each file that our commits between the two changed, as people last left it.

    A commit of ours that was only rebased or reworded is still ours. One whose files were amended is a person's.
    The commits up to those in `landed` count as part of `base`.
    """
    repository = tip.repository
    our_edits = [_edits(repository[id].peel(pygit2.Commit)) for id in our_commits if id in repository]
    theirs: dict[str, Entry | None] = {}
    ours: set[str] = set()
    for each in _commits_between(base, tip, landed):
        paths = _edits(each)
        if paths in our_edits:
            ours.update(paths)
        elif len(each.parents) == 1:
            after = Source(tip.git_dir, str(each.id))
            theirs |= {path: after.entry(path) for path in paths}
    return {path: theirs.get(path, base.entry(path)) for path in ours}


def committed_by_us(base: Source, tip: Source) -> list[str]:
    """Return the commits that name us as their committer, which an amended one does not. Prefer stored ids."""
    return [str(each.id) for each in _commits_between(base, tip) if each.committer.raw_email == _EMAIL.encode()]


def _commits_between(base: Source, tip: Source, landed: Sequence[str] = ()) -> list[pygit2.Commit]:
    """List the commits after `base`, and after those in `landed`, oldest first."""
    history = tip.repository.walk(tip.commit, SortMode.TOPOLOGICAL | SortMode.REVERSE)
    history.hide(base.commit)
    for id in landed:
        if id in tip.repository:
            history.hide(id)
    return [each for each in history if each.parents]


def _edits(commit: pygit2.Commit) -> dict[str, tuple[pygit2.Oid, int]]:
    """Return the blob and the mode that a commit gives each path in which it differs from all its parents."""
    first, *others = commit.parents
    files = [delta.new_file for delta in first.tree.diff_to_tree(commit.tree).deltas]
    for parent in others:
        differing = {delta.new_file.raw_path for delta in parent.tree.diff_to_tree(commit.tree).deltas}
        files = [file for file in files if file.raw_path in differing]
    return {file.raw_path.decode(errors="replace"): (file.id, file.mode) for file in files}


def contains(head: Source, commit: str) -> bool:
    """Return whether `commit` is `head` or in its history."""
    known = commit in head.repository
    return commit == head.commit or (known and head.repository.descendant_of(head.commit, commit))


def _file_change(path: bytes, patches: list[pygit2.Patch], repository: pygit2.Repository) -> FileChange:
    lines = defaultdict(list)
    texts = [_as_text(file, repository) for file in patches]
    for line in (line for file in texts for hunk in file.hunks for line in hunk.lines):
        lines[line.origin].append(line.raw_content.decode(errors="replace").rstrip("\r\n"))
    kind = _KINDS.get(patches[0].delta.status, "modified") if len(patches) == 1 else "modified"
    size = max(file.delta.new_file.size for file in patches)
    return FileChange(path.decode(errors="replace"), kind, size, tuple(lines["+"]), tuple(lines["-"]))


def _edited(
    repository: pygit2.Repository, tree: pygit2.Tree | None, files: Mapping[str, bytes | Entry | None]
) -> pygit2.TreeBuilder:
    builder = repository.TreeBuilder() if tree is None else repository.TreeBuilder(tree)
    folders: defaultdict[str, dict[str, bytes | Entry | None]] = defaultdict(dict)
    for path, content in files.items():
        name, nested, rest = path.partition("/")
        old = builder.get(name)
        if nested:
            folders[name][rest] = content
        elif isinstance(content, Entry):
            builder.insert(name, content.blob, content.mode)
        elif content is not None:
            is_executable = old is not None and old.filemode == FileMode.BLOB_EXECUTABLE
            mode = FileMode.BLOB_EXECUTABLE if is_executable else FileMode.BLOB
            builder.insert(name, repository.create_blob(content), mode)
        elif old is not None and not isinstance(old, pygit2.Tree):
            builder.remove(name)
    for name, inside in folders.items():
        old = builder.get(name)
        subtree = old if isinstance(old, pygit2.Tree) else None
        below = _edited(repository, subtree, inside)
        if len(below):
            builder.insert(name, below.write(), FileMode.TREE)
        elif isinstance(old, pygit2.Tree):
            builder.remove(name)
    return builder


def _draft(base: Source, tree: pygit2.Oid) -> Source:
    beneath = base.repository[base.commit].peel(pygit2.Commit)
    if beneath.raw_message == _DRAFT.encode() and beneath.author.raw_email == _EMAIL.encode():
        beneath = beneath.parents[0]
    if beneath.tree_id == tree:
        return Source(base.git_dir, str(beneath.id))
    return _write(base, tree, [str(beneath.id)], _DRAFT, beneath.commit_time)


def _write(
    beside: Source, tree: pygit2.Oid, parents: list[str], message: str, when: int, by: Author = THREADSMITH
) -> Source:
    author = pygit2.Signature(by.name, by.email, when, 0)
    return Source(beside.git_dir, str(beside.repository.create_commit(None, author, author, message, tree, [*parents])))
