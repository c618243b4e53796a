"""Who a commit is by, and its signature."""

import os
from dataclasses import dataclass
from pathlib import Path

import pygit2

from core.errors import ConfigError
from sandbox.git import GitError, git, plumbing
from sandbox.source import Source

_SIGNERS_VARIABLES = ("HOME", "GNUPGHOME", "SSH_AUTH_SOCK", "TMPDIR")
_NO_PROMPT = {"SSH_ASKPASS_REQUIRE": "force", "SSH_ASKPASS": "false"}


@dataclass(frozen=True)
class Author:
    name: str
    email: str

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"


THREADSMITH = Author("Threadsmith", "threadsmith@localhost")


def author_of(name: str, email: str) -> Author | None:
    """Return the author as git can store it, or None without an address."""
    name, email = (" ".join(part.replace("<", " ").replace(">", " ").split()) for part in (name, email))
    if "@" not in email:
        return None
    return Author(name or email, email)


def parse_author(text: str) -> Author | None:
    """Read `Name <address>`, ignoring whatever follows it."""
    name, _, rest = text.partition("<")
    return author_of(name, rest.partition(">")[0])


async def git_identity(repository: Path) -> Author | None:
    """Return the identity that git is given in this repository. One that it would only guess does not count."""
    output = await git("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT", cwd=repository, ok=(0, 128))
    return parse_author(output.decode(errors="replace"))


def signed(source: Source, key: str) -> Source:
    """Return the same commit with a signature. `key` is the path of an SSH key, or else the id of a GPG key."""
    commit = source.repository[source.commit].peel(pygit2.Commit)
    env = {name: os.environ[name] for name in _SIGNERS_VARIABLES if name in os.environ} | _NO_PROMPT
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"] = commit.author.name
        env[f"GIT_{role}_EMAIL"] = commit.author.email
        env[f"GIT_{role}_DATE"] = f"@{commit.commit_time} +0000"
    kind = "openpgp"
    if "/" in key:
        kind = "ssh"
        key = str(Path(key).expanduser().absolute())
    parents = [word for parent in commit.parent_ids for word in ("-p", str(parent))]
    command = ("-c", f"gpg.format={kind}", "commit-tree", f"--gpg-sign={key}", *parents, str(commit.tree_id))
    try:
        made = plumbing(source.git_dir, *command, env=env, stdin=commit.raw_message)
    except GitError as error:
        raise ConfigError(
            f"The commit could not be signed, so nothing was pushed: {str(error).rstrip('.')}. Set "
            "`commits.signing_key` to the path of an SSH key or the id of a GPG key that needs no passphrase."
        ) from error
    return Source(source.git_dir, made.decode().strip())
