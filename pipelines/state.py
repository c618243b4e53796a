"""All that a run remembers. It is stored as JSON, so it only ever gains fields, each with a default."""

import re
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from core.home import digest
from core.markdown import code, fenced, literal
from trackers.code_host import PullRequest

_NO_NETWORK = re.compile(r"ENOTCACHED|ENOTFOUND|EAI_AGAIN|Could not resolve|name resolution|Network is unreachable")
FOLLOW_UP_CRITERION = "The follow-up does what was asked of it, and removes or breaks nothing else"


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, use_attribute_docstrings=True, serialize_by_alias=True)


class Outcome(StrEnum):
    SUCCESS = "success"
    NOT_VERIFIED = "not verified"
    NO_NEW_FAILURES = "no new failures"
    STILL_RED = "checks still red"
    FLAKY = "flaky"
    BLOCKED = "blocked"
    NO_TESTS = "no tests ran"
    OLD_BUILD = "old build checked"
    CHECKS_FAILED = "checks failed"
    CHECKS_WEAKENED = "checks weakened"
    CRITERIA_UNMET = "criteria unmet"
    NO_CHANGE = "no change"
    TOO_MANY_FILES = "too many files"
    SECRET_FOUND = "secret found"
    NO_ISOLATION = "no isolation"
    SETUP_FAILED = "setup failed"
    NO_CHECKS = "no checks"
    BUDGET_EXHAUSTED = "budget exhausted"
    ROUND_LIMIT = "round limit"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    ERROR = "error"

    @property
    def is_as_asked(self) -> bool:
        """The run did all that its pipeline promises."""
        return self in (Outcome.SUCCESS, Outcome.NOT_VERIFIED)

    @property
    def is_complete(self) -> bool:
        """Nothing was found wrong with the change itself."""
        return self.is_as_asked or self in (Outcome.NO_NEW_FAILURES, Outcome.STILL_RED)


class Ending(Stored):
    outcome: Outcome
    why: str = ""
    resume_at: str = ""
    """The step that `retry` goes on from."""
    account: str | None = None
    """The money cap that was reached."""


class Wait(StrEnum):
    """What a run that holds no worker is waiting for."""

    APPROVAL = "approval"
    ANSWER = "answer"
    PREREQUISITES = "prerequisites"
    REVIEW = "review"
    """It has ended, and its pull request is open."""


class Question(Stored):
    kind: Wait
    text: str
    options: list[str] = []
    number: int = 0
    """That of the event which asked it. An approval names this, and so one exact plan."""
    changes_ci: bool = False
    """It is about a plan that changes CI files, which fewer people may approve."""

    @property
    def in_full(self) -> str:
        """With its options, for where there are no buttons."""
        options = "\n".join(f"{number}. {literal(option)}" for number, option in enumerate(self.options, 1))
        return f"{self.text}\n\n{options}".strip()


class Answer(Stored):
    question: str
    text: str
    author: str


class Lead(Stored):
    path: str
    why: str
    """What in it matters."""
    lines: list[PositiveInt] = Field(default=[], max_length=2)
    """The first and last line of that, to be shown to the planner and the coder."""


class PlannedFile(Stored):
    path: str
    action: Literal["add", "modify", "delete"] = "modify"
    why: str = ""


class Plan(Stored):
    title: str = ""
    """For the commit."""
    summary: str
    steps: list[str]
    files: list[PlannedFile]
    criteria: list[str]
    rewrites_tests: list[str] = []

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([*(file.path for file in self.files), *self.rewrites_tests]))

    @property
    def fingerprint(self) -> str:
        files = [(file.action, file.path) for file in self.files]
        shown = (self.summary, self.steps, files, self.criteria, self.rewrites_tests, *filter(None, [self.title]))
        return digest(repr(shown))

    def may_rewrite(self, path: str) -> bool:
        """Whether the tests in this file may change or go."""
        return path in self.rewrites_tests or any(file.path == path and file.action == "delete" for file in self.files)


def listed(names: list[str]) -> str:
    """Name the first five tests, and count the rest."""
    more = f", and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(code, names[:5])) + more


class CheckResult(Stored):
    command: str
    passed: bool
    ran: int | None
    skipped: int
    failed: list[str]
    output: str
    """An excerpt, if it did not pass."""
    timed_out: bool = False
    failures: int = 0
    """The runner's own count, which `failed` may fall short of."""
    output_digest: str = ""
    """A digest of the whole output without its durations, if the check did not pass."""
    exited_zero: bool = False

    @property
    def found_no_tests(self) -> bool:
        """Most runners then exit with an error, which is not a red test."""
        return self.ran == 0 and not self.failed and not self.failures

    @property
    def is_red(self) -> bool:
        return not self.passed and not self.found_no_tests

    @property
    def cause(self) -> str:
        """In short, what fails: the tests by name, or else the end of the output."""
        if self.failed:
            return listed(self.failed)
        tail = fenced("\n".join(self.output.split("\n")[-8:])[-800:]) if self.output else "It printed nothing."
        advice = "\n\nChecks have no network. Name one that needs none under `verify`."
        return tail + (advice if _NO_NETWORK.search(self.output) else "")

    def __str__(self) -> str:
        if self.timed_out:
            return "ran out of time (`check_timeout`)"
        if self.found_no_tests:
            return "found no tests"
        tests = f"{self.ran} test{'s' * (self.ran != 1)}" if self.ran else ""
        if self.passed:
            return f"passed ({tests})" if tests else "passed"
        count = self.failures or len(self.failed)
        verdict = f"failed ({count} of {tests})" if count and tests else "failed"
        if self.exited_zero:
            return f"{verdict} by the runner's own report, although it exited with 0"
        return verdict


class Verification(Stored):
    of: str
    """The fingerprint of the files that were checked."""
    results: list[CheckResult]
    outcome: Outcome
    why: str = ""
    was_red_before: bool | None = None
    """Whether the new tests fail on the old code. None if there are no new tests."""
    ran_more_tests: bool = True
    """Than on the base. If not, nothing shows that the checks reach the new tests."""
    is_accepted: bool = False
    """The reviewer has had its say, and found nothing unmet."""


class Finding(Stored):
    criterion: int
    """Its number."""
    verdict: Literal["met", "unmet", "not seen"]
    evidence: str
    """The file, and what in the diff shows it; or what is missing."""


class RunState(Stored):
    pipeline: str
    step: str
    headless: bool = False
    requester: str
    requester_id: str
    thread_link: str | None = None
    title: str
    url: str

    repo: str = ""
    spec: str | None = None
    prerequisites: dict[str, str | None] = {}
    """For each required phase, its ticket if one was found."""
    waived: bool = False

    branch: str = ""
    target_branch: str = ""
    """The branch that the work is aimed at, as it was when the run began."""
    pushed_commits: list[str] | None = None
    """The ids of the commits that the ticket's runs made for the branch. None in a run stored by version 0.1.0."""
    base: str = ""
    """The commit of the base branch that defines `setup` and the checks."""
    origin: str = ""
    """The commit that the run began on, which is the one it searches: `base`, unless the branch was already there."""
    tip: str = ""
    """The commit that the stored changes apply to, and that our next commit goes on."""
    is_behind: bool = False
    """Time has passed, so people may have added to the branch."""
    touched: list[str] = []
    """The paths that the toolchain and the checks were chosen for."""
    toolchain: str = ""
    setup: str | None = None
    checks: list[str] = []
    baseline: dict[str, CheckResult] = {}

    focus: str = ""
    leads: list[Lead] = []
    roles: list[str] = []
    plan: Plan | None = None
    approved: str = ""
    """The fingerprint of the plan that was approved."""
    approved_by: str = ""
    amendment: str = ""
    """Why the coder asks to be allowed more than the plan that was approved."""
    briefed: str = ""
    """The fingerprint of the plan that the coder was last given."""

    heard: int = 0
    """The last event that was read for people's messages."""
    said: list[str] = []
    """Those messages, for the roles that start later."""
    remarks: list[str] = []
    """Those that came once there was a pull request, in short."""
    remarks_delivered: int = 0
    remarks_settled: int = 0
    """How many of them finished work has answered. The reviewer judges the change against the others."""
    unread: list[str] = []
    """What of the ticket, its comments and its attachments no model was shown, in sentences for people."""
    is_public: bool = False
    """Whether the repository is, so that people's own words stay out of it."""
    pending: list[str] = []
    """What the next model round must be told."""
    question: Question | None = None
    answers: list[Answer] = []
    """To the questions that a model asked."""

    conditions: str = ""
    """A digest of the settings under which the checks ran."""
    account: str = ""
    """The coder's last words before the first push."""
    reply: str = ""
    """The coder's last words on the change itself. They decide nothing."""
    ignored_instructions: list[str] = []
    validators: dict[str, list[str]] = {}
    extra_passes: dict[str, bool] = Field(default={}, alias="errands")
    """Those that the coder was asked for, by step, and whether each is done."""
    locked: str = ""
    """A digest of the manifests and lock files, from when those were last regenerated."""
    attempts: int = 0
    verification: Verification | None = None
    red_runs: dict[str, list[CheckResult]] = {}
    """The checks that newly failed, under a digest of the files and the settings that they ran with."""
    flaky: str = ""
    """What was seen when a check last gave different results on the same files."""
    red_on_old_code: dict[str, bool] = {}
    """For each set of new tests that has been run there, whether it failed."""
    left_out: dict[str, str] = {}
    """Paths whose changes were tried and are not pushed, with the reason."""
    caught: list[str] = []
    """Other ways in which the checks were found weakened."""
    was_reminded: bool = False
    """The coder was told of the checks that are red before and after."""
    reviews: int = 0
    reviewed: str = ""
    findings: list[Finding] = []
    was_sent_back: bool = False

    number: int = 0
    """NN in `.agentsmith/runs/rNN-slug`."""
    record: str = ""
    recorded_at: float = 0
    records_fail_checks: bool = False
    changed: list[str] = []
    pull: PullRequest | None = None
    ending: Ending | None = None
    """Set once it is known how the run ends, which may be before its work is delivered."""
    delivered_as: Outcome | None = None
    seconds: dict[str, float] = {}
    """By step, without the waits for people."""

    @property
    def requests(self) -> list[str]:
        """The follow-ups that the work in hand has to answer."""
        return self.remarks[self.remarks_settled :]

    @property
    def work_outcome(self) -> Outcome | None:
        """How the work of an ended run stands, which a follow-up that changed nothing leaves as it was."""
        if self.ending is None:
            return None
        if self.ending.outcome is Outcome.NO_CHANGE and self.delivered_as:
            return self.delivered_as
        return self.ending.outcome

    @property
    def is_done(self) -> bool:
        """Whether the run has ended with its work as asked."""
        return self.work_outcome is not None and self.work_outcome.is_as_asked

    def criterion(self, number: int) -> str:
        """Return what the finding of this number is about. The one past the plan's criteria is about a follow-up."""
        if self.plan and number <= len(self.plan.criteria):
            return self.plan.criteria[number - 1]
        return FOLLOW_UP_CRITERION

    @property
    def is_approved(self) -> bool:
        return self.plan is not None and self.approved == self.plan.fingerprint
