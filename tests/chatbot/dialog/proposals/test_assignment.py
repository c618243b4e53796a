"""A draft carries labels, an assignee, and files of other repositories."""

from types import SimpleNamespace

import pytest

from chatbot.dialog.proposals.assignment import assigned
from chatbot.dialog.proposals.model import Planned
from core.errors import Refused
from tests.chatbot.dialog.sample_proposals import BUG
from tests.fakes.model import call
from tests.support import commit
from trackers.tracker import Kind


async def test_a_ticket_gets_the_labels_assignee_and_files_on_its_card(team):
    commit(team.world.folder / "web", {"page.js": "total()\n"})
    team.world.project["repos"].append(str(team.world.folder / "web"))
    files = ["web/page.js", "shop/cart.py"]
    draft = call("propose_bug", **BUG | {"files": files}, repo="shop", labels=["billing", "Bug"], assignee="@dana")

    card = await team.propose(draft)
    await team.press("Approve")

    ticket = await team.world.app.projects["shop"].tracker.read("1")
    assert all(words in card.text for words in ("billing", "dana", "web/page.js"))
    assert (set(ticket.labels), ticket.assignees) == ({"bug", "billing"}, ("dana",))
    assert "`web/page.js`" in ticket.body.partition("other repositories")[2]


async def test_an_assignee_that_the_tracker_refuses_is_reported_and_the_ticket_is_filed(team):
    await team.propose(call("propose_bug", **BUG, assignee="nobody-here"))

    filed = await team.press("Approve")

    assert all(words in filed.text for words in ("Filed", "is not assigned"))


@pytest.mark.parametrize(("label", "assignee"), [("Phase", ""), ("AUTO", ""), ("a,phase", ""), ("", "@Smith")])
def test_a_label_or_assignee_that_would_start_a_run_is_refused(label, assignee):
    project = SimpleNamespace(settings=SimpleNamespace(pipeline_from_label={"auto": "fix-bug"}, bot_user="smith"))

    with pytest.raises(Refused):
        assigned(project, [Planned(kind=Kind.BUG, title="t", body="b")], [label], assignee)
