"""Whatever a post shows is read, or is named as unread."""

import html
import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatbot.dialog.revisions import revised
from chatbot.platforms.chat import Message, Thread
from chatbot.platforms.slack.incoming import Installation
from chatbot.platforms.slack.mrkdwn import to_markdown
from chatbot.platforms.teams import history, incoming
from core.files import Attachment
from core.markdown import code_blocks
from tests.fakes.teams import TENANT, FakeTeams

BOT = Installation("T1", None, "U0BOT", "bot", "https://home.slack.com/")
THREAD = Thread("teams", "t", "c", "1")
MARKUP = ["*", "_", "~", "`", "```", "\n", " ", "&amp;", "&lt;", "&gt;", "|", "• ", "<@U1>", "<!here>", "[", "\\", "日"]
MARKUP += ["<https://a.example|", "<https://a.example>", ">", "<", "<!date^1^{date}|", "<#C1|"]


def on_slack(**fields):
    return BOT.post({"ts": "1.0", "user": "U1", "text": "see"} | fields, "C1")


def rich(*elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}


@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=3)).map("".join))
def test_any_slack_text_is_read_and_addresses_the_bot_only_by_its_mention(text):
    assert not on_slack(text=text).addressed
    assert on_slack(text=f"{text} <@U0BOT>").addressed


@given(st.lists(st.sampled_from([token for token in MARKUP if not token.endswith("|")]), max_size=30))
def test_slack_markup_loses_and_reorders_no_word(tokens):
    whole = [token for token in tokens if token not in "<>"]
    text = "".join(f"{token}w{number}w" for number, token in enumerate(whole))
    assert re.findall(r"w(\d+)w", to_markdown(text)) == [str(number) for number in range(len(whole))]


@given(st.lists(st.sampled_from([*"*_~<>&|•x \n", "&lt;", "<@U1>"]), max_size=30).map("".join))
def test_code_typed_in_slack_comes_out_as_it_was_typed(typed):
    [block] = code_blocks(to_markdown(f"```a{html.escape(typed, quote=False)}z```"))
    assert block.code == f"a{typed}z\n"


@given(st.lists(st.sampled_from([*"<>&;x ", "&lt;", "&amp;", "<@U0BOT>"]), max_size=30).map("".join))
def test_slacks_escapes_are_undone_exactly_once(typed):
    message = on_slack(text=html.escape(typed, quote=False))
    assert (message.text, message.addressed) == (typed.strip(), False)


def test_a_mention_of_someone_whose_id_starts_like_the_bots_is_kept():
    assert on_slack(text="<@U0BOT2> hello").text == "@U0BOT2 hello"


def test_a_pasted_table_keeps_its_cells_in_place():
    rows = [
        [rich({"type": "text", "text": "a|b"}), {"type": "raw_text", "text": "n"}],
        [None, {"type": "raw_number", "value": 0}],
    ]
    message = on_slack(attachments=[{"fallback": "[no preview]", "blocks": [{"type": "table", "rows": rows}]}])
    assert message.whole == "see\n\nAttachment:\n> | a\\|b | n |\n> | --- | --- |\n> |  | 0 |"


def test_a_forward_brings_its_files_and_a_preview_is_marked():
    forward = {"is_share": True, "author_name": "kim", "text": "it *broke*", "files": [{"id": "F1", "name": "a.log"}]}
    preview = {"from_url": "https://a.example", "title": "A page", "image_url": "https://a.example/banner"}
    message = on_slack(attachments=[forward, preview], blocks=[rich({"type": "text", "text": "see"})])
    assert message.shared == (
        "Forwarded message from kim:\n> it **broke**",
        "Link preview:\n> A page\n> https://a.example",
    )
    assert ([file.name for file in message.files], message.unread) == (["a.log"], ())


def test_an_unknown_block_gives_its_words_and_a_picture_is_named_as_unread():
    novel = {"type": "novel", "parts": [{"heading": {"type": "plain_text", "text": "Disk full"}}]}
    picture = {"type": "image", "block_id": "b", "alt_text": "graph", "image_url": "https://a.example/g.png"}
    message = on_slack(bot_id="B1", blocks=[novel, picture])
    assert "Disk full" in message.whole
    assert message.unread == ("The picture `graph` was not read: only uploaded pictures can be read.",)


@pytest.mark.parametrize("has_html", [True, False])
def test_a_teams_quoted_reply_stands_apart_from_what_was_typed_and_a_mention_needs_no_text(has_html):
    activity = FakeTeams().write("approve", mention=True)
    del activity["entities"][-1]["text"]
    if has_html:
        quotation = '<blockquote itemtype="http://schema.skype.com/Reply"><p>The plan</p></blockquote>'
        activity["attachments"][0]["content"] = quotation + activity["attachments"][0]["content"]
    else:
        activity |= {"attachments": [], "text": '<quoted messageId="1"/>' + activity["text"]}
    activity["entities"].append({"type": "quotedReply", "quotedReply": {"preview": "The plan"}})
    message = incoming.message(activity, TENANT)
    assert (message.text, message.shared, message.addressed) == ("approve", ("Quoted message:\n> The plan",), True)


def test_graph_gives_forwards_cards_and_only_the_posts_own_pictures():
    picture = '<img src="https://graph.example/teams/other/messages/9/hostedContents/abc=/$value">'
    attachments = [
        {"content": json.dumps({"originalMessageContent": f"<p>hello</p>{picture}"})},
        {"content": json.dumps({"sections": [{"activityTitle": "Build", "facts": [{"name": "a", "value": "b"}]}]})},
        {"contentType": "audio", "content": "{}"},
    ]
    post = {"id": "1", "messageType": "message", "body": {"contentType": "text"}, "attachments": attachments}
    message = history.message_in(post, THREAD, "here", "ours")
    assert message.shared == ("Forwarded message:\n> hello", "Card:\n> Build\n> a: b")
    assert message.files == (Attachment("image", "graph here/hostedContents/abc=/$value"),)
    assert message.unread == ("The attachment `audio` was not read: Teams gave no text for it.",)


def test_copies_and_edits_give_the_same_message_in_any_order():
    bare = Message(THREAD, "1", "U1", "old")
    full = replace(bare, files=(Attachment("a", "b"),))
    edited = replace(bare, text="new", edited=2)
    assert revised(bare, full).files == revised(full, bare).files == full.files
    assert revised(bare, edited).text == revised(edited, bare).text == "new"
