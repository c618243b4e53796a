"""Closing a Jira ticket never says that the work was abandoned."""

from types import SimpleNamespace

import pytest

from core.errors import Refused
from trackers.jira.workflow import closing_step, required_fields

TICKET = SimpleNamespace(id="SHOP-1", status="In Review")


def steps(*pairs):
    return [{"name": name, "to": {"name": status, "statusCategory": {"key": "done"}}} for name, status in pairs]


@pytest.mark.parametrize(
    ("offered", "done_status", "chosen"),
    [
        (steps(("Drop", "Cancelled"), ("Close", "Closed"), ("Ship", "Done")), None, "Ship"),
        (steps(("Won't Do", "Closed"), ("Archive", "Closed"), ("Close Issue", "Closed")), None, "Close Issue"),
        (steps(("Stopp", "Abgebrochen"), ("Weiter", "Fertig")), "fertig", "Weiter"),
        (steps(("Stopp", "Fertig"), ("Liefern", "Fertig")), "Liefern", "Liefern"),
    ],
)
def test_the_step_that_means_done_is_chosen(offered, done_status, chosen):
    assert closing_step(TICKET, offered, done_status)["name"] == chosen


@pytest.mark.parametrize(
    ("offered", "done_status"),
    [
        (steps(("Drop", "Cancelled")), None),
        (steps(("Skip", "Won't Do"), ("Ship", "Released")), None),
        (steps(("Cancel request", "Closed")), None),
        (steps(("Stopp", "Fertig"), ("Liefern", "Fertig")), "Fertig"),
        (steps(("Ship", "Done")), "Released"),
    ],
)
def test_no_step_is_guessed(offered, done_status):
    with pytest.raises(Refused, match=f"{offered[0]['name']}.*`done_status`"):
        closing_step(TICKET, offered, done_status)


def test_no_resolution_is_guessed():
    values = [{"id": "1", "name": "Won't Do"}, {"id": "2", "name": "Shipped"}]
    step = steps(("Close", "Closed"))[0] | {"fields": {"resolution": {"required": True, "allowedValues": values}}}
    with pytest.raises(Refused, match="Won't Do, Shipped"):
        required_fields(step)
