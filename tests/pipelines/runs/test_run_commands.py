"""The commands as processes, with their exit codes."""

import json

import pytest

from chatbot.cli.start import lane_for
from chatbot.config import load_config
from tests.fakes.model import say


@pytest.mark.parametrize(
    ("tracker", "spellings"),
    [
        ("{type: github}", ["12", "#12", "https://github.com/acme/shop/issues/12"]),
        ("{url: 'https://acme.atlassian.net/browse/SHOP'}", ["SHOP-12", "shop-12", "12"]),
        ("{type: local}", ["12", "#12", "local:12"]),
    ],
)
def test_commands_on_one_ticket_share_their_work_however_it_is_written(tmp_path, tracker, spellings):
    project = f"{{repos: [https://github.com/acme/shop], tracker: {tracker}}}"
    (path := tmp_path / "threadsmith.yml").write_text(f"projects: {{shop: {project}}}")
    config = load_config(path)
    (lane,) = {lane_for(config, written) for written in spellings}
    assert lane != lane_for(config, "13")


async def test_the_commands_exit_with_what_became_of_the_run(world):
    world.github.add_issue("dana", "Add discounts", "A cart should take a discount.")

    code, output, errors = await world.command("fix", "--ticket", "1")
    assert (code, errors) == (3, ""), output
    assert "[10/14] Approval" in output and "threadsmith runs answer 1" in output

    code, output, errors = await world.command("runs", "answer", "1", "approve")
    assert (code, errors) == (0, "") and "[14/14] CommitAndPR" in output and "success" in output

    world.github.add_issue("dana", "Add vouchers", "A cart should take a voucher.")
    world.cast.coder += [say("I have added them.")]
    world.cast.coder += [say("Really.")] * 2
    code, output, _ = await world.command("feature", "--ticket", "3", "--headless")
    assert code == 1 and "[13/16] Test" in output and "no change" in output

    code, _, errors = await world.command("execute-phase", "--ticket", "99")
    assert code == 2 and errors.count("\n") == 1

    listed = json.loads((await world.command("runs", "list", "--json"))[1])
    assert [(run["id"], run["outcome"], run["usd"] > 0) for run in listed] == [
        (2, "no change", True),
        (1, "success", True),
    ]
    headings, newest = (await world.command("runs", "list", "--top", "1"))[1].splitlines()
    assert (headings.split()[0], newest.split()[:2]) == ("Run", ["2", "3"])


async def test_joining_a_run_that_skips_the_checks_is_no_success_unless_that_was_asked(runs):
    await runs.start("fix-no-test", headless=False)
    code, output, _ = await runs.world.command("fix", "--ticket", "1", "--headless")
    assert code == 1 and "not verified" in output
