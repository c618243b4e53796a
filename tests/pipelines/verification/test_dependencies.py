"""What `setup` sees and leaves, as a run meets it."""

import json
import shutil

import pytest

from tests.fakes.model import call, calls, say
from tests.pipelines.driver import outcome
from tests.world import FIXED_CART, NEW_TEST, plan, write


async def test_setup_sees_the_plans_dependency_files_and_none_of_the_coders_code(runs):
    runs.push({"requirements.txt": "old\n", "constraints.txt": "old\n"})
    runs.world.project |= {
        "setup": "cat requirements.txt constraints.txt cart.py > ~/seen",
        "verify": "python3 -m unittest",
    }
    runs.cast.planner += [plan("cart.py", "requirements.txt")]
    edits = write({"cart.py": FIXED_CART, "requirements.txt": "named\n", "constraints.txt": "unnamed\n"})
    runs.cast.coder += [calls(edits, call("run_command", command="head -3 ~/seen; echo old > constraints.txt"))]

    assert outcome(await runs.start()) == "success"
    assert runs.world.asked("coder")[1].results[-1].startswith("named\nold\ndef total(prices):\n")


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
async def test_a_first_dependency_is_installed_and_its_lock_file_regenerated(runs):
    manifest = {"name": "shop", "scripts": {"test": "node check.js"}}
    lock = {"name": "shop", "lockfileVersion": 3, "packages": {"": {"name": "shop"}}}
    library = {"vendor/half/package.json": '{"name": "half", "version": "1.0.0"}', "vendor/half/index.js": ""}
    files = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock), "check.js": "require('./a')"}
    runs.push(files | library | {"a.js": "", "test_cart.py": None})
    runs.world.project |= {"env": {"npm_config_offline": "true"}, "verify": "node check.js"}
    runs.cast.planner += [plan("a.js", "package.json")]
    needing = json.dumps(manifest | {"dependencies": {"half": "file:vendor/half"}})
    runs.cast.coder += [write({"package.json": needing, "package-lock.json": "by hand", "a.js": "require('half')"})]

    state = await runs.start()

    assert (outcome(state), state.work.environment.setup) == ("success", None), state.position.ending.why
    assert "node_modules/half" in json.loads(runs.pushed("package-lock.json"))["packages"]
    assert "`package-lock.json`: regenerated" in runs.pull["body"]


@pytest.mark.parametrize(
    ("verify", "ends"),
    [("python3 out/cart.py", "old build checked"), ("mkdir -p out; cp cart.py out; python3 out/cart.py", "success")],
)
async def test_checks_must_build_the_change_rather_than_use_what_setup_built(runs, verify, ends):
    runs.world.project |= {"setup": "mkdir out; cp cart.py out", "verify": verify}
    runs.cast.coder += [write({"cart.py": FIXED_CART, "test_cart.py": NEW_TEST}), say("Done.")]

    assert outcome(await runs.start()) == ends
    assert runs.pull["draft"] is (ends != "success")
