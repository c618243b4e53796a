"""Every renderer, of chat and of trackers, shows all the words that it is given, and no token."""

import io
import json
import re
from itertools import count

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from chatbot.console import rendering
from chatbot.platforms import terminal
from chatbot.platforms.chat import Post
from core.markdown import parser
from tests.chatbot.platforms.test_rendering import on_slack, on_teams
from trackers.azure_devops.work_items import HTML
from trackers.jira.adf import ADF
from trackers.jira.wiki import WIKI
from trackers.markdown_body import outgoing
from trackers.tracker import NewTicket

TABLE = "\n\n| W | W |\n|---|---|\n"
# Each W becomes a word of its own.
PIECES = [
    *(
        " W ",
        " W ",
        "\n",
        "\n\n",
        "\n    ",
        "\n- ",
        "\n1. ",
        "\n> ",
        "\n# ",
        "\n---\n",
        "*",
        "**",
        "_",
        "~~",
        "`",
        "\\",
    ),
    *(TABLE, TABLE + "| W | `W | W` | W |\n", "|", "| W | W | W |\n", "[", "]", "<W>", "<!-- W -->", "{W}"),
    *("\n```\n", "\n```py W\n", "\n\n[W]: W 'W'\n", '[W](https://a.example "W")', "[W](W)", "![W](W)"),
    *('![`W` W](https://a.example "W")', "[![W](https://a.example) W](https://b.example)"),
    *("\n" + "> " * 25 + "W", "\n" + "- " * 12 + "W"),
]
CELLS = TABLE + "| `W | W` | W |\n| W | W | W | W |"


def numbered(text):
    numbers = count()
    return re.sub("W", lambda _: f"w{next(numbers)}x", text)


def words(text):
    return set(re.findall(r"w\d+x", text))


def on_terminal(text):
    console = Console(file=io.StringIO(), width=200)
    console.print(terminal.rendered(text))
    return console.file.getvalue()


def in_adf(text):
    return " ".join(re.findall(r'"text": "((?:\\.|[^"\\])*)"', json.dumps(ADF.comment(text, None))))


def without_tags(page):
    return re.sub(r"<[^>]*>", "", page)


RENDERERS = {
    "slack": lambda text: on_slack(Post(text)),
    "teams": lambda text: on_teams(Post(text)),
    "terminal": on_terminal,
    "console": lambda text: without_tags(str(rendering.markdown(text))),
    "jira_cloud": in_adf,
    "jira_data_center": lambda text: WIKI.comment(text, None),
    "azure_devops": lambda text: without_tags(HTML.comment(text, None)),
    "forges": lambda text: outgoing(text, None),
}
every_renderer = pytest.mark.parametrize("show", RENDERERS.values(), ids=RENDERERS)


@every_renderer
@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example(CELLS)
@example("\n\n".join(PIECES[16:]).replace("\n```\n", "").replace("\n```py W\n", "") + "\n\n```py W\nW\n```")
def test_every_word_is_shown(show, text):
    text = numbered(text)
    languages = " ".join(token.info for token in parser().parse(text) if len(token.info.split()) == 1)
    assert words(text) - words(languages) <= words(show(text))


def test_a_pipe_in_code_stays_in_its_cell():
    shown = on_teams(Post("| Type | Rule |\n|---|---|\n| `int | None` | optional |"))
    assert shown == "Type Rule\nint | None optional"


@pytest.mark.parametrize("margin", ["", "> "])
def test_a_forge_gets_a_table_that_standard_markdown_shows_whole(margin):
    text = numbered(CELLS).replace("\n", f"\n{margin}")
    assert words(MarkdownIt().enable("table").render(outgoing(text, None))) == words(text)


def test_the_terminal_folds_a_long_word_in_a_table():
    assert on_terminal(f"| a | b |\n|---|---|\n| {'q' * 300} | c |").count("q") == 300


@every_renderer
@pytest.mark.parametrize("place", ["is {}.", "`{}`", "```\n{}\n```", "トークンは{}です", "_{}_", "`a\\n{}`", "x%20{}"])
def test_a_token_is_masked(show, place):
    shown = show(place.format("ghp_" + "Made0Up0" * 5))
    assert "Made0Up0" not in shown
    assert "redacted" in shown


@pytest.mark.parametrize("format", [ADF, WIKI, HTML], ids=["adf", "wiki", "html"])
def test_a_token_is_masked_in_a_tickets_title_and_body(format):
    token = "glpat-" + "Made0Up0" * 3
    assert "Made0Up0" not in str(format.ticket(NewTicket(token, token), None))


def test_masking_a_cut_private_key_leaves_its_code_block_closed():
    text = f"```\n-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n```\n\nAfter"
    assert outgoing(text, None) == "```\n[redacted]\n```\n\nAfter"
