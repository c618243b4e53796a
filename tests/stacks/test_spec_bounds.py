"""Which plans an approval of their spec covers."""

import pytest

from pipelines.runs.plan import Plan
from pipelines.specs.phase_spec import spec_from
from pipelines.verification.spec_bounds import beyond_spec, named_paths

STEP = {"id": "a", "modify": ["shop/cart.py: as in `other.py`", "tox.ini"], "rename": ["a.py -> b.py"], "path": "lib/"}


def gaps(*paths, steps=(STEP,), action="modify", **plan):
    spec = spec_from({"phase": "p1", "goal": "G", "done": ["D"], "steps": [*steps], "scope": {"out": "lib/old/"}})
    files = [{"path": path, "action": action} for path in paths]
    plan = Plan(**{"summary": "S", "steps": [], "files": files, "criteria": ["D"]} | plan)
    return beyond_spec(plan, spec, named_paths(spec, "shop"), {"run.sh"})


def test_named_files_and_folders_tests_and_prose_are_inside():
    assert gaps("cart.py", "shop/cart.py", "a.py", "b.py", "lib/x.py", "tox.ini", "tests/test_x.py", "README.md") == []


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("other.py", "changes"),
        (".github/workflows/ci.yml", "is a CI file"),
        ("lib/package.json", "is a dependency file"),
        ("tests/conftest.py", "is part of the checks"),
        ("run.sh", "is part of the checks"),
        ("AGENTS.md", "holds rules for later runs"),
        ("lib/old/x.py", "is out of scope"),
    ],
)
def test_any_other_file_is_beyond_it(path, why):
    assert gaps("cart.py", path) == [f"`{path}` {why}, and the spec does not name it"]


def test_a_spec_that_names_no_file_covers_ordinary_ones_only():
    assert gaps("any.py", steps=()) == []
    assert gaps("requirements.txt", steps=())
    assert gaps("any.py", steps=(), action="delete")
    assert gaps(steps=(), rewrites_tests=["test_cart.py"])


def test_other_criteria_are_beyond_it():
    assert gaps("cart.py", criteria=["Less"]) == ["its criteria are not the spec's"]
