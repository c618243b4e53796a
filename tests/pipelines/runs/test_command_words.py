import pytest

from pipelines.runs.command_parser import parse_run_command
from pipelines.runs.commands import Approve, Extend, Message, Reject, Retry, Stop, Waive

MEANINGS = {
    "Approved!": Approve(7),
    "approve\nbut rename it": Message("approve\nbut rename it"),
    "reject\nToo wide.": Reject(7, "Too wide."),
    "/waive": Waive(7),
    "try again\nUse cents.": Retry("Use cents."),
    "extend": Extend(),
    "cancel": Stop(),
    "stop rounding prices": Message("stop rounding prices"),
    "> approve": Message("> approve"),
}


@pytest.mark.parametrize("text", MEANINGS)
def test_words_become_a_command_about_the_question_that_was_seen(text):
    assert parse_run_command(text, 7) == MEANINGS[text]
