"""A run's branch follows its target, by merges and never by force."""

from pipelines.runs.commands import Update
from tests.fakes.model import say
from tests.pipelines.driver import BRANCH, DANA, outcome
from tests.support import git
from tests.world import FIXED_CART, NEW_TEST, honest_work, write

THEIR_CART = "def total(prices):\n    return round(sum(prices), 2)\n"
BOTH = "def total(prices, discount=0):\n    return round(sum(prices) - discount, 2)\n"


def parents(runs):
    return git(runs.remote, "log", "-1", "--format=%P", BRANCH).split()


def shown(runs):
    """The files that the pull request shows, without the run's record."""
    return git(runs.remote, "diff", "--name-only", f"trunk...{BRANCH}", "--", ":!.agentsmith").split()


async def test_work_starts_from_the_target_as_it_stands_after_approval(runs):
    await runs.start(headless=False)
    moved = runs.push({"notes.txt": "new\n"})

    assert outcome(await runs.say("approve")) == "success"
    assert parents(runs) == [moved]


async def test_a_conflict_that_arises_during_the_work_is_resolved_before_the_first_push(runs):
    def while_the_target_moves(seen):
        runs.push({"cart.py": THEIR_CART})
        return honest_work()

    runs.cast.coder += [while_the_target_moves, say("Done."), write({"cart.py": BOTH}), say("Resolved.")]

    assert outcome(await runs.start()) == "success"
    assert parents(runs) == [runs.github.git.tip("trunk")]
    assert runs.pushed("cart.py") == BOTH


async def test_a_merge_is_pushed_only_once_resolved_and_brings_in_nothing_else(runs):
    runs.budget["test_attempts"] = 1
    first = await runs.start()
    moved = runs.push({"cart.py": THEIR_CART, ".github/workflows/ci.yml": "on: push\n"})
    runs.cast.coder += [write({"extra.py": "x = 1\n"}), say("Resolved.")]

    assert outcome(await runs.say("update")) == "conflict unresolved"
    assert runs.github.git.tip(BRANCH) == first.work.branch.tip
    told = runs.world.asked("coder")[-1].text
    assert "+    return round(sum(prices), 2)" in told
    assert "+    return sum(prices) - discount" in told

    runs.cast.coder += [write({"cart.py": BOTH}), say("Resolved.")]
    assert outcome(await runs.say("retry")) == "success"
    assert parents(runs) == [first.work.branch.tip, moved]
    assert shown(runs) == ["cart.py", "test_cart.py"]
    assert "up to date" in (await runs.say("update")).position.ending.why


async def test_after_a_squash_below_it_the_branch_shows_only_its_own_change_and_no_coder_is_needed(runs):
    below = {"cart.py": THEIR_CART, "below.txt": "below\n"}
    runs.push(below, "below")
    await runs.start(headless=False)
    async with runs.app.db.transaction() as tx:
        await runs.app.runs.apply(tx, runs.id, Update(target="below"), DANA)
    first = await runs.say("approve")
    rounds = len(runs.world.asked("coder"))
    squash = runs.push(below | {"below.txt": "reviewed\n"})
    git(runs.remote, "branch", "-D", "below")

    async with runs.app.db.transaction() as tx:
        await runs.app.runs.apply(tx, runs.id, Update(target="trunk"), DANA)

    assert outcome(await runs.at_rest()) == "success"
    assert parents(runs) == [first.work.branch.tip, squash]
    assert shown(runs) == ["cart.py", "test_cart.py"]
    assert (runs.pushed("cart.py"), runs.pushed("test_cart.py")) == (FIXED_CART, NEW_TEST)
    assert len(runs.world.asked("coder")) == rounds
