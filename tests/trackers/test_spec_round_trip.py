"""A phase spec in a ticket's body reads back exactly, or is refused beforehand with the limit named."""

import re

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.errors import Refused
from core.markdown import code_blocks, fenced
from pipelines.verification.failing_test import FailingTest
from tests.support import shared
from trackers.tracker import Kind, NewTicket

SMALLEST_LIMIT = 30_000
TROUBLE = (
    *("```", "````yaml", "~~~", "`", "{code}", "{noformat}", "</pre>", "<b>", "&amp;", "&nbsp;", "<!--", "-->"),
    *("\n", "\n\n", "\r\n", "\t", "  ", "\\", "'", '"', "|", "*", "_", "[~dana]", "![a](b)", "h1. ", "# "),
    *("@all", "\n/close\n", "fixes #1", "<!-- threadsmith:abc -->", "\u00a0", "\u200b", "\u2028", "🛒", "größe"),
)
texts = st.lists(st.sampled_from(TROUBLE) | st.text(st.characters(codec="utf-8"), max_size=8), max_size=8).map("".join)
specs = st.fixed_dictionaries(
    {
        "phase": st.just("p0042"),
        "goal": texts,
        "steps": st.lists(st.fixed_dictionaries({"id": st.just("step"), "action": texts}), max_size=3),
        "done": st.lists(texts, max_size=3),
    }
)


def draft_with(spec):
    return NewTicket(
        "A phase", f"## Goal\n\n- one\n- two\n\n{fenced(spec, 'yaml')}\n\nParent: #1", ("phase",), Kind.PHASE
    )


async def read_back(tracker, draft):
    ticket = await tracker.read((await tracker.create(draft, "0123456789abcdef")).id)
    assert ticket.mark == "0123456789abcdef"
    return [(block.language, block.code) for block in code_blocks(ticket.body)]


async def test_every_accepted_real_spec_reads_back_or_is_refused_with_the_limit(tracker_rig):
    folder = shared("phase-specs")
    verdicts = [line.split("\t") for line in (folder / "verdicts.tsv").read_text().splitlines()]
    accepted = [name for name, verdict, *_ in verdicts if verdict.startswith("accept")]
    assert accepted
    for name in accepted:
        spec = (folder / name).read_text(encoding="utf-8-sig").removesuffix("\n") + "\n"
        try:
            tracker_rig.tracker.check(draft_with(spec))
        except Refused as refusal:
            assert len(spec) > SMALLEST_LIMIT and re.search(r"\d\d,?\d{3}", str(refusal)), (name, refusal)
        else:
            assert await read_back(tracker_rig.tracker, draft_with(spec)) == [("yaml", spec)], name


async def test_a_failing_test_reads_back(tracker_rig):
    text = '@mark.slow\ndef test_it():\n\n\n\tassert f("<b>&amp;") == {"*a*": 1}  # fixes #1\n'
    test = FailingTest(path="tests/test_it.py", command="pytest -k 'a and b' && true", text=text)
    draft = NewTicket("A bug", f"## The failing test\n\n{test.block}", ("bug",), Kind.BUG)
    ticket = await tracker_rig.tracker.create(draft, "0123456789abcdef")
    assert FailingTest.in_ticket((await tracker_rig.tracker.read(ticket.id)).body) == test


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(spec=specs, style=st.sampled_from([None, "|"]))
async def test_a_generated_spec_reads_back(tracker_rig, spec, style):
    text = yaml.safe_dump(spec, allow_unicode=True, sort_keys=False, default_style=style)
    try:
        tracker_rig.tracker.check(draft_with(text))
    except Refused as refusal:
        # Wiki markup has no way to quote its own fences, and HTML editors make spaces of non-breaking ones.
        assert re.search(r"\{code|\{noformat|\u00a0", text), refusal
    else:
        assert await read_back(tracker_rig.tracker, draft_with(text)) == [("yaml", text)]
