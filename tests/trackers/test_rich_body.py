"""Markdown to ADF, wiki markup and HTML, and back."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from core.markdown import code_blocks, fenced
from core.redaction import keep_secret
from tests.fakes.jira import adf_validator
from tests.support import shared
from trackers.azure_devops.work_items import COMMENT, HTML
from trackers.jira.adf import ADF
from trackers.jira.wiki import WIKI
from trackers.tracker import NewTicket

every_format = pytest.mark.parametrize("format", [ADF, WIKI, COMMENT], ids=["adf", "wiki", "html"])
PIECES = (
    *("word", " ", "\n", "\n\n", "- ", "1. ", "  ", "> ", "# ", "---", "| a | b |\n|---|---|\n", "|", "\n```\n", "~~~"),
    *(
        "**",
        "*",
        "_",
        "`",
        "~~",
        "\\",
        "[",
        "]",
        "(http://a.example)",
        "![",
        "!",
        "<http://a.example>",
        "<b>",
        "&#123;",
    ),
    *("{code}", "{noformat}", "{html}", "[~dana]", "(~dana)", "!a.png!", "\\`\\`\\`", "{anchor:threadsmith-abc}"),
    "\n\nthreadsmith:abc",
)
markdowns = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@every_format
@pytest.mark.parametrize(
    "markdown",
    [
        "## Goal\n\nThe **total** is *wrong* in `cart.py`, ~~not~~ `a_b*c{d}`s.\nParent: #1\nrequires: p0042",
        "- [ ] one\n- [x] two\n\n1. first\n\n> quoted",
        "List<T> && max_size, f(x) :) C:\\temp {html} -1 -2 a|b",
        "See [the cart](https://git.example/a_b/-/blob/1/cart.py#L1-L2) and https://git.example/_git/a_b?c=-d",
        fenced("\n  a\n\n\tb \n\n\n", "rust"),
    ],
)
def test_ordinary_text_reads_back_as_written(format, markdown):
    assert format.read(format.write(markdown, None))[0].replace("\\|", "|") == markdown


@every_format
def test_a_code_block_in_a_list_or_a_quote_reads_back(format):
    markdown = "1. Run\n\n   ```sh\n   a\n\n     b\n   ```\n\n> ```\n> {quote}\n>\n> c\n> ```"
    _, body = format.ticket(NewTicket("T", markdown), None)
    assert [block.code for block in code_blocks(format.read(body)[0])] == ["a\n\n  b\n", "{quote}\n\nc\n"]


@every_format
@given(markdown=markdowns)
def test_no_text_forges_a_mark_or_swallows_the_spec_after_it(format, markdown):
    assert format.read(format.write(markdown, None))[1] is None
    if not code_blocks(markdown + "\n\n.") and "    " not in markdown:
        body, _ = format.read(format.write(f"{markdown}\n\n{fenced('phase: p1', 'yaml')}", "abc"))
        assert code_blocks(body)[-1].code == "phase: p1\n"


@given(markdown=markdowns)
def test_every_document_passes_the_published_schema(markdown):
    shared("schemas/jira-adf.json")
    adf_validator().validate(ADF.write(markdown, None))


def test_the_schema_check_sees_a_node_in_the_wrong_place():
    shared("schemas/jira-adf.json")
    document = ADF.write("- one", None)
    document["content"][0]["content"][0]["content"] = [{"type": "text", "text": "outside any paragraph"}]
    assert not adf_validator().is_valid(document)


@given(markdown=markdowns)
def test_wiki_prose_holds_no_macro_mention_or_image(markdown):
    prose = re.sub(r"(?s)(?<!\\)\{(code|noformat)[^}]*\}\n.*?\n\{\1\}", "", WIKI.write(markdown, None))
    assert not re.search(r"(?<![\\{])\{[a-z]|(?<!\\)(\[~|!\S)|\|~", prose)


def test_wiki_markup_is_jiras_own():
    markdown = "# Plan\n\n1. Use **`f(x)`**\n   - deep\n\n| a |\n|---|\n| [b](https://c.example) |\n\n```rust\nx\n```"
    assert WIKI.write(markdown, "abc").split("\n\n") == [
        "h1. Plan",
        "# Use *{{f\\(x)}}*\n#* deep",
        "||a||\n|[b|https://c.example]|",
        "{noformat:title=rust}\nx\n{noformat}",
        "{anchor:threadsmith-abc}",
    ]


def test_a_persons_wiki_markup_is_read():
    stored = (
        "h3. Steps\r\n # Ask [~dana] about {color:red}*this*{color}\r\n{quote}try again{quote}\r\n"
        "{code:java|title=Cart.java}a * b * c{code}\r\n||A||B||\r\n|1|2|\r\n```\r\n# kept\r\n```"
    )
    assert WIKI.read(stored)[0].split("\n\n") == [
        "### Steps\n1. Ask @dana about **this**",
        "> try again",
        "```java\na * b * c\n```",
        "|A|B|\n|---|---|\n|1|2|",
        "```\n# kept\n```",
    ]


def test_a_persons_document_is_read_with_nodes_that_we_never_write():
    def node(type, *content, **attrs):
        return {"type": type, "attrs": attrs, "content": list(content)}

    words = {"type": "text", "text": " must see "}
    line = node("paragraph", node("mention", text="@Dana"), words, node("inlineCard", url="https://a.example/b_c"))
    tasks = node("taskList", node("taskItem", node("date", timestamp="1798761600000"), state="DONE"))
    image = node("mediaSingle", node("media", alt="cart.png"))
    assert ADF.read(node("doc", node("panel", line), node("notYetInvented", tasks), image))[0].split("\n\n") == [
        "> @Dana must see https://a.example/b_c",
        "- [x] 2027-01-01",
        "(attached: cart.png)",
    ]


@pytest.mark.parametrize(
    ("format", "code", "cause"),
    [(WIKI, "{code} {noformat}", "{noformat}"), (WIKI, "a\xa0b", "non-breaking"), (HTML, "a\xa0b", "non-breaking")],
)
def test_code_that_would_not_read_back_is_refused_with_the_cause(format, code, cause):
    with pytest.raises(Refused, match=cause):
        format.ticket(NewTicket("T", fenced(code)), None)


def test_a_comment_cannot_break_out_of_its_code_block():
    assert WIKI.comment(fenced("{code}{noformat}[~dana]"), None).count("{noformat}") == 2


@pytest.mark.parametrize("format", [ADF, WIKI])
@pytest.mark.parametrize("text", ["- **a** `b`\n" * 4000, "🛒" * 20_000, '{"' * 15_000], ids=["list", "emoji", "signs"])
def test_text_that_outgrows_the_limit_once_converted_is_refused_or_cut(format, text):
    with pytest.raises(Refused, match="32,767"):
        format.ticket(NewTicket("T", text), None)
    body = format.read(format.comment(text, "abc"))[0]
    assert len(body) > 1000 and "Cut here" in body[-100:]


@every_format
@pytest.mark.parametrize("markdown", ["It says:\n\n    Traceback", "*" * 3000 + "Traceback" + "*" * 3000], ids=len)
def test_a_pasted_log_is_filed_however_it_parses(format, markdown):
    body, _ = format.read(format.ticket(NewTicket("T", markdown), None)[1])
    assert "Traceback" in body


def test_html_nested_without_end_still_gives_its_words_and_mark():
    assert HTML.read("<div>" * 2000 + "Words" + HTML.write("", "abc")) == ("Words", "abc")


@every_format
def test_our_secrets_are_masked(format):
    secret = keep_secret("a-secret-in-a-rich-body")
    assert secret not in str([format.ticket(NewTicket(secret, fenced(secret)), None), format.comment(secret, None)])
