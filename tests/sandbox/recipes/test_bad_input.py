import json

import pytest
import yaml
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pipelines.verification.environment import Environment
from tests.sandbox.recipes import samples
from tests.sandbox.recipes.samples import CI, NODE, PYTHON, workflow

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DOCUMENTS = {
    CI: yaml.load(samples.ACTIONS, yaml.BaseLoader),
    ".gitlab-ci.yml": yaml.load(samples.GITLAB + samples.GITLAB_SHARED, yaml.BaseLoader),
    "azure-pipelines.yml": yaml.load(samples.AZURE, yaml.BaseLoader),
    ".devcontainer.json": {"image": "node:22", "features": {"a/go:1": {}}, "postCreateCommand": {"a": ["npm", "ci"]}},
}
PIECES = [
    "${{",
    "}}",
    "matrix.os",
    "(",
    ")",
    "'",
    '"',
    " ",
    "\n",
    "&&",
    "|",
    "==",
    "!",
    "[",
    "$",
    "\\",
    "\0",
    "é",
    "..",
]
PIECES += ["cd ", "pytest", "npm test", "uv run ", "if ", "tox -e ", "fromJSON(", "format(", "1", "npm publish", "/"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
VALUES = st.recursive(st.none() | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("on: push\njobs: [a\n  b: c", "on line 3"),
        ("", "holds no mapping"),
        ("on: push", "has no jobs"),
        (b"\0\1\2", "binary"),
        (ALIASES, "expands to more than"),
        ("a: " + "[" * 600, "nested too deeply"),
        ("#" * 200_001, "longer than 200,000"),
        (f"on: push\njobs: {{a: {{uses: ./{CI}}}}}", "includes other files"),
    ],
    ids=range(8),
)
def test_an_unreadable_workflow_is_skipped_with_a_note_and_the_others_are_read(found, content, cause):
    environment = found(NODE | {CI: content, ".github/workflows/lint.yml": workflow("npm run lint")[CI]})
    (note,) = environment.notes
    assert note.startswith(f"{CI} was skipped") and cause in note
    assert environment.checks == ["npm test", "npm run lint"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_workflow_saved_on_windows_reads_the_same(found, encoding):
    saved = samples.ACTIONS.replace("\n", "\r\n").encode(encoding)
    assert found(PYTHON | {CI: saved}) == found(PYTHON | {CI: samples.ACTIONS})


def damaged(value, draw):
    """The document with one value, at any depth, replaced."""
    if not value or isinstance(value, str) or draw(st.integers(0, 9)) == 9:
        return draw(VALUES)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = damaged(value[key], draw)
    return copy


@seed(14)
@settings(max_examples=100, deadline=None, database=None)
@given(path=st.sampled_from(list(DOCUMENTS)), data=st.data())
def test_any_damaged_recipe_gives_a_storable_environment_that_delivers_nothing(found, path, data):
    environment = found(PYTHON | {path: json.dumps(damaged(DOCUMENTS[path], data.draw))})
    commands = "\n".join([environment.setup, *environment.checks, *environment.needs.env.values()])
    assert environment.checks and set(environment.origins) == set(environment.checks)
    assert not any(word in commands for word in ("twine", "sudo", "${{", "\0"))
    assert Environment.model_validate_json(environment.model_dump_json()) == environment
