"""Which words approve, and which only agree."""

import pytest

from pipelines.runs.command_parser import is_assent, parse_run_command
from pipelines.runs.commands import Approve, Message

DRESSED = [
    "Approved!",
    "approve :+1:",
    "approve :+1::skin-tone-3:",
    r"approve :white\_check\_mark:",
    "✅ approve 👍🏽",
    "`approve`",
    "**Approve**",
    "Approved, thanks!",
    "thank you - approved",
    "approve\nthanks",
    "> Plan for #1\n> Change total\n\napprove",
]
NOT_APPROVALS = [
    "approve?",
    "approve :-1:",
    "approve 👎",
    "approve ❓",
    "~~approve~~",
    "not approved",
    "> approve",
    "> approve\nno",
    "approve, but round down",
    "approve\nbut round down",
    '"approve"',
    "LGTM",
    "yes, go ahead",
]


@pytest.mark.parametrize("text", DRESSED)
def test_approve_counts_however_it_is_dressed(text):
    assert parse_run_command(text, 3) == Approve(3)


@pytest.mark.parametrize("text", NOT_APPROVALS)
def test_doubt_a_condition_or_a_mere_quotation_approves_nothing(text):
    assert parse_run_command(text, 3) == Message(text)


def test_assent_is_told_from_words_that_ask_for_something():
    assert all(map(is_assent, ["LGTM", "yes, go ahead", ":+1:", "👍", "Okay, do it please"]))
    assert not any(map(is_assent, ["yes, but in cents", "no", "go", "looks good except the name"]))
