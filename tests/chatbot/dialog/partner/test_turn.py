"""What the design partner knows, may do and may spend, and how its turn can end."""

import io

from PIL import Image

from tests.chatbot.dialog.sample_proposals import BUG
from tests.fakes.chat import GUEST, MEMBER, OTHER_MEMBER
from tests.fakes.model import call, calls, say
from tests.support import commit, git


async def test_it_has_the_map_and_the_rules_and_reads_only_its_own_project(team, tmp_path):
    world = team.world
    commit(world.repo, {"AGENTS.md": "Money is whole cents.\n"})
    git(world.repo, "push", "-q", str(world.github.git.folder), "trunk")
    (tmp_path / "private.txt").write_text("not for the model")
    team.github.add_issue("dana", "Refunds are wrong", "They add up.")
    team.github.add_comment("dana", 1, "Only on Sundays.")
    team.script.append(
        calls(
            call("search_tickets", words="refunds"),
            call("read_ticket", ticket=1),
            call("write_file", path="cart.py", content=""),
            call("run_command", command="true"),
            call("read_file", path=str(tmp_path / "private.txt")),
            call("read_ticket", ticket=f"{team.github.url}/acme/other/issues/1"),
        )
    )

    await team.say("how does the total handle prices?")

    first, second = team.asked
    assert "Money is whole cents." in first.system
    assert "test_cart.py" in first.system
    assert "cart.py" in first.last.partition("<ranked_files>")[2]
    found, read, write, run, outside, foreign = second.results
    assert (found, "Only on Sundays." in read) == ("#1 [open] Refunds are wrong", True)
    assert all("no such tool" in result for result in (write, run))
    assert "outside the repository" in outside
    assert "is not a ticket of" in foreign


async def test_a_follow_up_comes_with_ranked_files_only_if_it_names_code_or_says_enough(team):
    long = "Customers keep asking whether their cart total could show prices before tax"
    for text in ("how is the total summed?", "that total is a bug, file it", "and `total`?", long):
        await team.say(text)

    assert ["<ranked_files>" in seen.last for seen in team.asked] == [True, False, True, True]
    assert "Drafts are Markdown" in team.asked[0].system


async def test_files_reach_the_model_and_one_that_cannot_be_read_is_reported(team):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    await team.say("see these", files={"shot.png": picture.getvalue(), "notes.txt": b"Round half up."})
    assert len(team.asked[0].images) == 1
    assert "Round half up." in team.asked[0].last

    await team.say("mine", user=GUEST, mention=False, files={"guest.txt": b"From a guest."})
    await team.say("go on")
    assert "From a guest." not in team.asked[-1].text

    team.chat.can_read_files = False
    answer = await team.say("and this", files={"more.txt": b"Hidden."})
    assert "Sign in" not in team.asked[-1].text
    assert "more.txt" in answer.text.partition("was not read")[0]
    await team.propose(files={"last.txt": b"Hidden."})
    assert "last.txt" in team.posts[-2].text.partition("was not read")[0]


async def test_a_long_thread_is_compacted_and_its_decisions_stay_word_for_word(team):
    team.world.config["agent"] = {"compaction": {"threshold_iterations": 2, "keep_recent_iterations": 1}}
    team.script.append(call("ask_team", question="Which rounding?", options=["Half up", "Half even"]))
    await team.say("we need refunds")
    team.script.append(call("propose_bug", **BUG))
    await team.press("Half even")
    await team.press("Approve")

    for text in ("some small talk", "more of it", "yet more", "so what did we decide?"):
        await team.say(text)

    last = team.asked[-1].text
    assert "some small talk" not in last
    assert any("some small talk" in seen.text for seen in team.world.asked("summariser"))
    for kept in ("we need refunds", "Notes so far.", "member chose: Half even", "Plain sums.", "approved the draft"):
        assert kept in last


async def test_stop_ends_a_turn_in_mid_reply_with_what_is_queued_behind_it_and_retry_takes_it_up(team):
    team.script.append(slow := say("A long story").stalled())
    await team.send("tell me everything")
    await slow.reached.wait()
    await team.send("status")
    await team.world.post_with(team.thread, "working on a reply")
    await team.send("and more")

    await team.say("stop", user=OTHER_MEMBER, mention=False)

    assert "Stopped" in team.posts[0].text
    assert len(team.asked) == 1
    assert "nothing to stop" in (await team.say("stop")).text
    assert "It sums" in (await team.say("retry")).text
    assert all(text in team.asked[1].last for text in ("tell me everything", "and more"))


async def test_a_model_that_fails_is_reported_and_its_retry_button_works_once(team):
    team.world.model.fail("POST", "/v1/messages", 401)
    failure = await team.say("what does it do?")
    assert "ANTHROPIC_API_KEY" in failure.text

    assert "It sums" in (await team.press("Retry")).text
    assert "what does it do?" in team.asked[0].last
    assert team.now(failure).buttons == []
    assert "taken up again already" in (await team.press("Retry", failure)).text


async def test_a_turn_ends_at_its_budget_with_the_work_kept_and_only_an_approver_extends_it(team):
    team.world.project["approvers"] = [f"slack:{team.chat.ids[MEMBER]}"]
    team.world.config["agent"] = {"prices": {"claude-sonnet-5-6": {"input": 1, "output": 10}}}
    team.script.append(call("read_file", path="cart.py").using(output=100_000))

    limit = await team.say("what does it do?")
    assert all(part in limit.text for part in ("$1 per turn", "usd_per_turn", "$1 more"))
    assert "Only an approver" in (await team.press("Extend", user=OTHER_MEMBER)).text
    assert "usd_per_turn" in (await team.say("retry")).text
    assert len(team.asked) == 1

    assert "It sums" in (await team.press("Extend")).text
    assert "return sum(prices)" in team.asked[1].text


async def test_the_days_budget_is_shared_by_all_threads(team):
    team.world.config["agent"] = {
        "budget": {"usd_per_day": 0.5},
        "prices": {"claude-sonnet-5-6": {"input": 1, "output": 10}},
    }
    team.script.append(say("Dear.").using(output=50_000))
    await team.say("what does it do?")

    assert "$0.5 per day" in (await team.say("and this?", thread=None, user=OTHER_MEMBER)).text
    assert len(team.asked) == 1
    assert "It sums" in (await team.say("extend")).text
