"""Whoever approves a plan knows if that makes a private ticket public."""

import pytest

from trackers.github.issues import tracker


@pytest.mark.parametrize("is_tracker_public", [False, True])
async def test_the_card_says_when_approving_publishes_a_private_ticket(runs, monkeypatch, is_tracker_public):
    async def is_public(_):
        return is_tracker_public

    runs.github.private = False
    monkeypatch.setattr(tracker, "is_public", is_public)

    state = await runs.start(headless=False)

    assert ("Approving publishes" in state.position.question.text) is not is_tracker_public
