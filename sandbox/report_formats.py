"""Parses the reports that test runners write: JUnit XML, and the JSON of Jest and Vitest."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import Annotated
from xml.etree import ElementTree

from pydantic import BaseModel, Field, ValidationError

_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_CAUSE = re.compile(r"^(?:E  |Caused by: ).*", re.MULTILINE)


class Status(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()
    NOT_STARTED = auto()
    """A failure outside any test, such as a file that cannot be loaded."""


@dataclass(frozen=True)
class Case:
    name: str
    """The name as the runner prints it, so that it compares with one that was read from the output."""
    status: Status
    message: str = ""


def parse_junit(content: bytes) -> list[Case]:
    """Return the tests of a JUnit XML report, or none if it is not a whole one."""
    try:
        root = ElementTree.fromstring(content)  # it fetches no entity, and limits their expansion
    except (ElementTree.ParseError, LookupError, ValueError):
        return []
    cases = []
    for suite in root.iter():
        if suite.tag in ("testsuite", "testsuites"):
            is_pytest = suite.get("name") == "pytest"
            cases += [_junit_case(element, is_pytest=is_pytest) for element in suite.findall("testcase")]
    return cases


def _junit_case(element: ElementTree.Element, *, is_pytest: bool) -> Case:
    group = element.get("classname", "")
    name = element.get("name", "")
    if is_pytest:
        name = _pytest_id(group, name)
    elif _SCRIPT.search(group):
        name = f"{group} > {name}"
    elif group:
        name = f"{group}.{name}"
    problems = [*element.findall("failure"), *element.findall("error")]
    if not problems:
        return Case(name, Status.PASSED if element.find("skipped") is None else Status.SKIPPED)
    message = "\n".join(map(_message, problems))
    if is_pytest and problems[0].tag == "error":
        return Case(name, Status.NOT_STARTED, message)
    return Case(name, Status.FAILED, message)


def _message(problem: ElementTree.Element) -> str:
    """Return what went wrong, without the source code that a traceback quotes."""
    text = problem.text or ""
    if not problem.get("message"):
        return text
    return "\n".join([problem.get("type", ""), problem.get("message", ""), *_CAUSE.findall(text)]).strip()


def _pytest_id(group: str, name: str) -> str:
    if not group:  # a file that could not be collected
        return name.replace(".", "/") + ".py"
    parts = group.split(".")
    classes = list(takewhile(lambda part: part[:1].isupper(), reversed(parts[1:])))
    module = parts[: len(parts) - len(classes)]
    return "::".join(["/".join(module) + ".py", *reversed(classes), name])


class _JestTest(BaseModel):
    title: str
    status: str
    ancestors: Annotated[list[str], Field(alias="ancestorTitles")] = []
    messages: Annotated[list[str] | None, Field(alias="failureMessages")] = None


class _JestFile(BaseModel):
    name: str
    status: str
    message: str = ""
    tests: Annotated[list[_JestTest], Field(alias="assertionResults")]


class _JestReport(BaseModel):
    files: Annotated[list[_JestFile], Field(alias="testResults")]


def parse_jest(content: bytes, root: str = "") -> list[Case]:
    """Return the tests of a report in Jest's JSON, or none if it is not a whole one. Files are named from `root`."""
    try:
        report = _JestReport.model_validate_json(content)
    except ValidationError:
        return []
    statuses = {"passed": Status.PASSED, "failed": Status.FAILED}
    cases = []
    for file in report.files:
        for test in file.tests:
            name = " › ".join([*test.ancestors, test.title])
            cases.append(Case(name, statuses.get(test.status, Status.SKIPPED), "\n".join(test.messages or [])))
        if file.status == "failed" and not any(test.status == "failed" for test in file.tests):
            cases.append(Case(file.name.removeprefix(f"{root}/"), Status.NOT_STARTED, file.message))
    return cases
