import asyncio
import random

import pytest

from core.errors import ThreadsmithError
from sandbox.index import documents, segment_cache
from sandbox.index.code_index import CodeIndex, Indexed
from sandbox.source import Source
from tests.support import commit, git

WORDS = ["cart", "price", "order", "refund", "stock", "invoice", "coupon", "tax"]
QUERY = "refund the tax on an order"


def files(count, seed=0):
    pick = random.Random(seed).choices
    return {
        f"{'tests' if n % 5 == 4 else 'shop'}/part{n}.py": "".join(
            f"def {'_'.join(pick(WORDS, k=2))}(): pass\n" for _ in range(n % 7 * 10 + 1)
        )
        for n in range(count)
    }


async def test_a_new_commit_costs_only_what_it_changed(index, repo, cache):
    commit(repo, files(10))
    assert await index.refresh(Source(repo)) == Indexed(files=10, commits=1, added=11)
    commit(repo, {"shop/part0.py": "changed = 1\n", "shop/part1.py": None})
    assert await index.refresh(Source(repo)) == Indexed(files=9, commits=2, added=2)
    assert await CodeIndex(cache).refresh(Source(repo)) == Indexed(files=9, commits=2, added=0)


async def test_other_commits_in_the_cache_change_neither_hits_nor_scores_nor_the_map(index, repo, tmp_path):
    commit(repo, files(12))
    searched = Source(repo, commit(repo, files(3, seed=1)))
    commit(repo, files(6, seed=2) | {"later.py": "zeppelin refund\n"}, "Refund the tax")
    assert [hit.path for hit in await index.find(Source(repo), "zeppelin")] == ["later.py"]
    alone = CodeIndex(tmp_path / "alone")
    assert await index.find(searched, "zeppelin") == []
    assert await index.find(searched, QUERY) == await alone.find(searched, QUERY) != []
    assert await index.project_map(searched, 500, 50) == await alone.project_map(searched, 500, 50)


async def test_a_large_job_runs_once_in_other_processes_with_progress(repo, cache, monkeypatch):
    commit(repo, files(100) | {"sandbox/__init__.py": "raise SystemExit(1)", "numpy.py": "raise SystemExit(1)"})
    monkeypatch.chdir(repo)
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.delattr(documents, "build")
    seen, indexes = [], [CodeIndex(cache), CodeIndex(cache)]
    await asyncio.gather(*(each.refresh(Source(repo), lambda *step: seen.append(step)) for each in indexes * 2))
    assert seen[-1] == (103, 103)
    assert seen == sorted(set(seen))
    assert await indexes[0].find(Source(repo), QUERY) == await indexes[1].find(Source(repo), QUERY) != []


async def test_a_cancelled_job_can_be_started_again(index, repo):
    commit(repo, files(70))
    job = asyncio.create_task(index.refresh(Source(repo), lambda *_: job.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await job
    assert (await index.refresh(Source(repo))).files == 70


async def test_damage_anywhere_in_the_cache_never_changes_a_result(index, repo, cache):
    commit(repo, files(4))
    source, chance = Source(repo), random.Random(0)
    expected = await index.find(source, QUERY)
    for attempt in range(40):
        [segment] = cache.glob("*/*.segment")
        content = segment.read_bytes()
        at = attempt if attempt < 12 else chance.randrange(len(content))
        rest = bytes([content[at] ^ 0x55]) + content[at + 1 :] if attempt % 4 else b""
        segment.write_bytes(content[:at] + rest)
        assert await CodeIndex(cache).find(source, QUERY) == expected


async def test_many_small_commits_do_not_leave_many_files(index, repo, cache, monkeypatch):
    monkeypatch.setattr(segment_cache, "MAX_SMALL_SEGMENTS", 3)
    for n in range(10):
        commit(repo, {f"{n}.py": "refund = 1\n"})
        assert len(await index.find(Source(repo), "refund")) == n + 1
        assert len(list(cache.glob("*/*.segment"))) <= 4


async def test_a_full_cache_drops_other_repositories_but_never_the_one_in_use(index, tmp_path, cache, monkeypatch):
    monkeypatch.setattr(segment_cache, "MAX_CACHE_BYTES", 1)
    for name in ("old", "new"):
        commit(tmp_path / name, files(3))
        await index.refresh(Source(tmp_path / name))
    assert await index.find(Source(tmp_path / "old"), QUERY)
    assert (await CodeIndex(cache).refresh(Source(tmp_path / "new"))).added == 0
    assert (await CodeIndex(cache).refresh(Source(tmp_path / "old"))).added == 4


async def test_a_shallow_clone_is_searched(index, repo, tmp_path):
    commit(repo, files(3))
    commit(repo, {"new.py": "zeppelin = 1\n"})
    git(tmp_path, "clone", "--bare", "--depth=1", repo.as_uri(), "shallow.git")
    assert [hit.path for hit in await index.find(Source(tmp_path / "shallow.git"), "zeppelin")] == ["new.py"]


async def test_a_file_that_a_partial_clone_lacks_is_found_by_path_until_it_arrives(repo, cache):
    commit(repo, {"airship.py": "zeppelin = 1\n"})
    blob = git(repo, "rev-parse", "HEAD:airship.py")
    (repo / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert [hit.path for hit in await CodeIndex(cache).find(Source(repo), "airship")] == ["airship.py"]
    git(repo, "hash-object", "-w", "airship.py")
    assert [hit.path for hit in await CodeIndex(cache).find(Source(repo), "zeppelin")] == ["airship.py"]


async def test_a_cache_that_cannot_be_written_names_the_fix(index, repo, cache):
    commit(repo, files(1))
    cache.write_text("in the way")
    with pytest.raises(ThreadsmithError, match="THREADSMITH_HOME"):
        await index.refresh(Source(repo))
