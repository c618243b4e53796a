"""Verification works on values alone, and its evidence is valid for as long as its inputs stay the same."""

import pytest

from pipelines.runs.plan import Plan, PlannedFile
from pipelines.verification import check_runner, keystone
from pipelines.verification.change import apply_policy
from pipelines.verification.environment import detect_environment
from pipelines.verification.evidence import Evidence, verification_digest
from pipelines.verification.results import CheckHistory, Verification
from pipelines.verification.review import review_digest
from sandbox import changes
from sandbox.dependencies import Dependencies
from sandbox.mirror import Mirror
from sandbox.settings import CodeSettings
from sandbox.source import Source
from sandbox.workspaces import WorkspaceFactory
from tests.support import commit
from tests.world import FIXED_CART, NEW_TEST, SHOP

PLAN = Plan(summary="Add a discount.", steps=[], files=[PlannedFile(path="cart.py")], criteria=["It subtracts"])
SETTINGS = CodeSettings()


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repo")
    commit(folder, SHOP)
    return folder


@pytest.fixture
def base(repo):
    return Source(repo)


@pytest.fixture
def workspaces(repo, tmp_path):
    return WorkspaceFactory(Mirror(str(repo), tmp_path), SETTINGS, tmp_path)


def edited(source, files):
    return changes.with_files(source, {path: text.encode() for path, text in files.items()})


def change_of(base, files):
    return apply_policy(base, base, edited(base, files), PLAN, [], has_pull=False)


async def test_a_commit_is_checked_from_its_files_and_the_settings_alone(workspaces, base):
    baseline = await check_runner.run_baseline(workspaces, base, detect_environment(base, SETTINGS))

    assert [str(result) for result in baseline.results.values()] == ["passed (1 test)"]


@pytest.mark.parametrize(
    ("files", "settings", "ran"),
    [
        ({}, {"verify": ["true"]}, []),
        ({}, {"verify": ["true", "false"]}, ["false"]),
        ({}, {"verify": ["true"], "env": {"MODE": "strict"}}, ["true"]),
        ({"cart.py": FIXED_CART}, {"verify": ["true"]}, ["true"]),
    ],
)
async def test_a_baseline_serves_until_the_commit_or_a_setting_changes(workspaces, base, files, settings, ran):
    known = await check_runner.run_baseline(workspaces, base, detect_environment(base, CodeSettings(verify=["true"])))
    later = edited(base, files)

    now = await check_runner.run_baseline(workspaces, later, detect_environment(later, CodeSettings(**settings)), known)

    assert [command for command, result in now.results.items() if result is not known.results.get(command)] == ran


async def test_the_keystone_returns_a_new_history_and_leaves_the_given_one_alone(workspaces, base):
    environment = detect_environment(base, SETTINGS)
    baseline = await check_runner.run_baseline(workspaces, base, environment)
    change = change_of(base, {"cart.py": FIXED_CART, "test_cart.py": NEW_TEST})
    given = CheckHistory()

    verification, history = await keystone.verify(workspaces, environment, Dependencies(), change, baseline, given)

    assert (verification.outcome, verification.was_red_before) == ("success", True)
    assert (given, list(history.red_on_old_code.values())) == (CheckHistory(), [True])


def test_each_input_of_a_verification_changes_its_digest(base):
    environment = detect_environment(base, SETTINGS)
    wider = PLAN.model_copy(update={"rewrites_tests": ["test_cart.py"]})
    inputs = [
        ("a", base, environment, PLAN),
        ("b", base, environment, PLAN),
        ("a", edited(base, {"README.md": "# Discounts\n"}), environment, PLAN),
        ("a", base, detect_environment(base, SETTINGS, extra_checks=["./lint"]), PLAN),
        ("a", base, detect_environment(base, CodeSettings(env={"MODE": "strict"})), PLAN),
        ("a", base, environment, wider),
    ]

    assert len({verification_digest(*each) for each in inputs}) == len(inputs)


def test_run_records_leave_a_verification_valid(base):
    environment = detect_environment(base, SETTINGS)
    recorded = edited(base, {".agentsmith/runs/r01-discounts/result.md": "# Discounts\n"})

    assert verification_digest("a", recorded, environment, PLAN) == verification_digest("a", base, environment, PLAN)


@pytest.mark.parametrize(("has_pull", "stays_valid"), [(False, True), (True, False)])
def test_docs_for_reviewed_code_need_a_new_review_only_once_there_is_a_pull_request(base, has_pull, stays_valid):
    reviewed = review_digest(change_of(base, {"cart.py": FIXED_CART}), 0, has_pull=has_pull)
    documented = change_of(base, {"cart.py": FIXED_CART, "README.md": "# Discounts\n"})

    assert (review_digest(documented, 0, has_pull=has_pull) == reviewed) is stays_valid


@pytest.mark.parametrize(("outcome", "is_kept"), [("success", True), ("no new failures", False), ("flaky", False)])
def test_trying_again_forgets_a_verdict_that_fell_short_and_keeps_the_history(outcome, is_kept):
    evidence = Evidence(verification=Verification(outcome=outcome), history=CheckHistory(flaky="It was seen."))

    evidence.try_again()

    assert (evidence.verification is not None, evidence.history.flaky) == (is_kept, "It was seen.")
