import html
import json

import jsonschema
import pytest
import typer
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from chatbot.cli.spec import spec as spec_commands
from core.markdown import fenced
from pipelines.specs.phase_spec import PhaseSpec, SpecError, read_spec, spec_from, spec_in
from tests.support import shared

SMALLEST = "phase: p0001\ngoal: Ship it\n"
FULL = """\
phase: p0042
goal: "Refresh tokens: List<T> & 'friends'"
requires: p0041 (the store)
scope:
  in: |
    The middleware.
      And its tests.
  out: Sessions
decisions:
  - Rotate on use
  - storage: A table, since it must survive a restart
steps:
  - id: 1
    action: [Add the table, Migrate]
    modify: ["auth/tokens.py: rotate"]
    order: 2
dep-graph: {auth: [store]}
done:
  - An expired token gives 401
owner: {team: identity, urgent: true, reviewed: null}
"""
RESAVES = {
    "unchanged": lambda body: body,
    "crlf": lambda body: body.replace("\n", "\r\n"),
    "entities": html.escape,
    "only angle brackets": lambda body: body.replace("<", "&lt;").replace(">", "&gt;"),
    "non-breaking indents": lambda body: body.replace("  ", "\xa0 "),
    "non-breaking spaces": lambda body: body.replace(" ", "\xa0"),
    "trimmed lines": lambda body: "\n".join(line.rstrip() for line in body.split("\n")),
    "all at once": lambda body: html.escape(body).replace("  ", "&nbsp; ").replace("\n", "\r\n"),
}


def ticket(text):
    return f"## Goal\n\nSome prose.\n\n{fenced(text, 'yaml')}\n\nParent: #3\n"


def check(*arguments):
    app = typer.Typer()
    app.add_typer(spec_commands, name="spec")
    return CliRunner().invoke(app, ["spec", "check", *map(str, arguments)])


def refusal(text):
    with pytest.raises(SpecError) as raised:
        read_spec(text)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_a_spec_is_read_with_its_unknown_keys():
    spec = read_spec(FULL)
    assert (spec.phase, spec.prerequisites, spec.done) == ("p0042", ["p0041"], ["An expired token gives 401"])
    assert spec.scope.in_ == "The middleware.\n  And its tests.\n"
    assert spec.decisions[0] == {"key": "Rotate on use"}
    assert (spec.steps[0].id, spec.steps[0].model_extra) == ("1", {"order": 2})
    assert yaml.safe_load(spec.to_yaml())["owner"] == {"team": "identity", "urgent": True, "reviewed": None}
    assert PhaseSpec.model_validate_json(spec.model_dump_json()) == spec


def test_what_is_written_reads_well():
    assert read_spec(FULL).to_yaml().splitlines()[1:9] == [
        "phase: p0042",
        "goal: 'Refresh tokens: List<T> & ''friends'''",
        "requires:",
        "  - p0041 (the store)",
        "scope:",
        "  in: |",
        "    The middleware.",
        "      And its tests.",
    ]


def test_text_that_looks_like_another_type_stays_as_written():
    items = ["1.10", "no", "12:30", "010", "2027-01-02", "true", "404", "1.5", "1e3"]
    assert read_spec(f"{SMALLEST}tests:\ndone: [{', '.join(items)}]").done == items


def test_aliases_and_merges_are_followed():
    spec = read_spec(f"{SMALLEST}steps:\n- &first {{id: a, path: src}}\n- {{<<: *first, id: b}}\n---\n")
    assert [(step.id, step.path) for step in spec.steps] == [("a", "src"), ("b", "src")]


@pytest.mark.parametrize(
    ("requirement", "ids"),
    [
        ("p0131c-pre", ["p0131c-pre"]),
        ("p7 (why, as in p0009)", ["p7"]),
        ("p0042: its table", ["p0042"]),
        ("p42 — its table", ["p42"]),
        ("p0042 must be merged", ["p0042"]),
        ("p0042 (a), p0043 and p0044.", ["p0042", "p0043", "p0044"]),
        ("p95 latency is measured", []),
        ("p2p sync works", []),
        ("Nothing from p0042", []),
    ],
)
def test_only_phase_ids_are_prerequisites(requirement, ids):
    assert spec_from({"phase": "p1", "goal": "g", "requires": [requirement, requirement]}).prerequisites == ids


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "A phase spec is a mapping"),
        ("phase: p1\n", "goal is missing"),
        (fenced(SMALLEST, "yaml"), "line 1: this is a Markdown fence"),
        (
            "phase: 42\ngoal: ' '",
            "line 1: phase must be an id such as p0042, p0057a or p0131c-pre; line 2: goal is empty",
        ),
        (f"phase: p1\ngoal: {'x' * 2001}", "line 2: goal has 2,001 characters"),
        (f"{SMALLEST}done:\n- fine\n- Returns: 404", "line 5: done[1] must be text (quote"),
        (f"{SMALLEST}done: it works", "line 3: done must be a list"),
        (f"{SMALLEST}steps:\n- id: a\n- action: b", "line 5: steps[1].id is missing"),
        (f"{SMALLEST}steps:\n- id: a\n  action: {{b: c}}", "line 5: steps[0].action must be text"),
        (f"{SMALLEST}scope:\n  inn: a", "line 4: scope.inn is not known"),
        (f"{SMALLEST}decisions:\n- key: [a]", "line 4: decisions[0] must have text"),
        (f"{SMALLEST}done: [a]\ndone: [b]", "line 4: done is already on line 3"),
        (f"{SMALLEST}done:\n\t- a", "line 4: not YAML"),
        (f"{SMALLEST}done:\n- !important thing", "line 4: !important reads as a YAML tag"),
        (f"{SMALLEST}---\n{SMALLEST}", "line 4: a second document"),
        (f"{SMALLEST}note: \x1b[0m", r"line 3: YAML cannot hold the character '\x1b'"),
        (f"{SMALLEST}a: &a [*a]", "line 3: *a refers to nothing"),
        (f"{SMALLEST}[a]: b", "line 3: a key must be a plain name"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_errors_name_the_line_and_the_field(text, message):
    assert message in refusal(text)


def test_data_gets_the_same_errors_without_lines():
    with pytest.raises(SpecError, match=r"^steps\[0\]\.id is missing\.$"):
        spec_from({"phase": "p1", "goal": "g", "steps": [{"action": "a"}]})


@pytest.mark.parametrize("value", ["\ud83d", float("nan"), b"bytes"], ids=ascii)
def test_data_that_could_not_be_read_back_is_refused(value):
    with pytest.raises(SpecError, match="may hold only"):
        spec_from({"phase": "p1", "goal": "g", "note": value})


def test_oversized_nested_and_aliased_yaml_is_refused():
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(11))
    assert "more than 200,000 characters" in refusal(f"{SMALLEST}a0: &a0 lol\n{laughs}")
    assert "more than 100 aliases" in refusal(f"{SMALLEST}a: &a b\nc: [{'*a, ' * 101}]")
    assert "nested more than 20 deep" in refusal(f"{SMALLEST}a: {'[' * 21}{']' * 21}")
    assert "nest" in refusal(f"{SMALLEST}a: {'[' * 100_000}")
    assert "longer than 500,000 characters" in refusal(SMALLEST + "#" * 500_000)


@pytest.mark.parametrize("saved", ["\ufeff" + FULL, FULL.replace("\n", "\r\n"), FULL.replace("  ", "\xa0\xa0")])
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read_spec(saved) == read_spec(FULL)


@pytest.mark.parametrize("resave", RESAVES)
def test_a_handwritten_spec_survives_a_web_editor(resave):
    text = FULL.replace("List<T>", "lists")
    assert spec_in(RESAVES[resave](ticket(text))) == read_spec(text)


def test_our_spec_survives_being_encoded_twice():
    spec = read_spec(FULL)
    assert spec_in(html.escape(html.escape(ticket(spec.to_yaml())))) == spec


def test_a_clean_spec_keeps_its_real_entities_and_non_breaking_spaces():
    assert spec_in(ticket("phase: p1\ngoal: Show &lt; and 10\xa0kg")).goal == "Show &lt; and 10\xa0kg"
    assert spec_in(ticket(read_spec(SMALLEST).to_yaml() + "done: [Shows &amp;]")).done == ["Shows &amp;"]


def test_the_last_block_that_is_a_spec_counts():
    others = ticket("phase: Running\nsteps: [build]") + ticket("{{ broken") + fenced(SMALLEST, "text")
    assert spec_in(others) is None
    assert spec_in(ticket(SMALLEST) + ticket(FULL) + others).phase == "p0042"


def test_a_fence_followed_by_a_non_breaking_space_still_closes():
    assert spec_in(f"```yaml\xa0\n{SMALLEST}```&nbsp;\r\nThanks!") == read_spec(SMALLEST)


@pytest.mark.parametrize("broken", ["phase: p2\n", "phase: p2\ngoal: 'open", "goal: g\ndone: [a]"])
def test_a_broken_spec_is_an_error_and_no_earlier_one_stands_in(broken):
    with pytest.raises(SpecError, match="in the ticket"):
        spec_in(ticket(SMALLEST) + ticket(broken))


AWKWARD = [
    *" \n\t\r\xa0\u200b\x85\u2028\ufeff\x00<>&\"'#:-|\\é🙂",
    "&lt;",
    "&nbsp;",
    "```",
    "<<",
    "null",
    "1.0",
    "word " * 30,
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join)
anything = st.recursive(
    texts | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@given(texts, st.lists(texts, max_size=4), anything)
def test_any_spec_reads_back_equal_after_any_resave(text, lines, extra):
    steps = [{"id": text, "action": lines}]
    spec = spec_from({"phase": "p1", "goal": f"{text}.", "steps": steps, "decisions": lines, "done": lines, "x": extra})
    written = spec.to_yaml()
    assert yaml.safe_load(written) == spec.model_dump(exclude_defaults=True)
    for resave in RESAVES.values():
        assert spec_in(resave(ticket(written))) == spec


def test_real_specs_reach_their_verdicts_and_are_written_to_the_published_schema():
    folder = shared("phase-specs")
    schema = jsonschema.Draft7Validator(json.loads(shared("schemas/phase-spec.json").read_text()))
    expected = dict(line.split("\t") for line in (folder / "verdicts.tsv").read_text().splitlines())
    verdicts = json.loads(check("--json", *(folder / name for name in expected)).stdout)
    assert [verdict["ok"] for verdict in verdicts] == [text.startswith("accepted") for text in expected.values()]
    for spec in (spec_from(verdict["spec"]) for verdict in verdicts if verdict["ok"]):
        written = spec.to_yaml()
        schema.validate(yaml.safe_load(written))
        assert spec_in(RESAVES["all at once"](ticket(written))) == spec


@pytest.mark.parametrize("criterion", ["The basket from #12 adds up", "#12 is fixed", "It posts in #sales"])
def test_a_criterion_that_yaml_would_cut_is_refused_with_the_cause(criterion):
    with pytest.raises(SpecError, match=r"line 4: YAML takes #(12|sales) for the start of a comment"):
        read_spec(f"phase: p0042\ngoal: Größe\ndone:\n  - {criterion}\n")


def test_real_comments_and_quoted_ticket_numbers_are_accepted():
    spec = read_spec("phase: p0042 #new\ngoal: Round up # see #12\ndone:\n  - 'From #12' #13\n  - C# works\n")
    assert (spec.goal, list(spec.done)) == ("Round up", ["From #12", "C# works"])


def test_check_gives_one_line_for_each_refused_file(tmp_path):
    (tmp_path / "good.yaml").write_text(SMALLEST)
    (tmp_path / "bad.yaml").write_text("phase: p1")
    (tmp_path / "wide.yaml").write_text(SMALLEST, encoding="utf-16")
    assert check(tmp_path / "good.yaml").exit_code == 0
    result = check(*(tmp_path / f"{name}.yaml" for name in ("bad", "good", "wide", "absent")))
    assert result.exit_code == 1
    assert "wide.yaml: ok, read as UTF-16" in result.stdout
    assert result.stderr.replace(f"{tmp_path}/", "").splitlines() == [
        "bad.yaml: goal is missing.",
        "absent.yaml: The file cannot be read: No such file or directory.",
    ]
