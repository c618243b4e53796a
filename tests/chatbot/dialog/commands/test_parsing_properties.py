"""Whatever people type is parsed, and only the word itself approves."""

from hypothesis import given
from hypothesis import strategies as st

from chatbot.dialog.commands.parser import meant_in
from chatbot.platforms.chat import Message, Thread
from pipelines.runs.command_parser import parse_run_command
from pipelines.runs.commands import Approve

OTHERS = ["thanks", "lgtm", "yes", "stop", "reject", "/fix", "tell:", "run:1:2", ":+1:", "👍", "`", ">", "\n", " ", "!"]
texts = st.lists(st.sampled_from(OTHERS) | st.text(max_size=3), max_size=12).map(" ".join)


def approves(text):
    typed = meant_in(Message(Thread("slack", "T", "C", "1", ""), "2", "U", text), ["shop"], is_for_bot=True)
    return bool(typed and typed.verb == "approve") or isinstance(parse_run_command(text, 1), Approve)


@given(texts)
def test_nothing_approves_without_the_word(text):
    assert not approves(text)


@given(texts, st.sampled_from(["do not approve", "don't approve", "approve?", "never approve", "approve later"]), texts)
def test_a_refusal_or_a_question_approves_in_no_company(before, words, after):
    assert not approves(f"{before} {words} {after}")


@given(st.lists(st.sampled_from(["thanks", ":+1:", "👍", "please"]), max_size=4))
def test_thanks_and_emoji_leave_an_approval_as_it_is(extras):
    assert approves(" ".join(["approve", *extras]))
