"""What is read from a repository about its conventions, and what is made of it."""

import pytest

from pipelines.conventions import push_rules
from pipelines.conventions.branch_names import branch_slug
from pipelines.conventions.pull_template import fill, template_of
from pipelines.conventions.style import Style, style_of
from pipelines.settings import CommitSettings
from sandbox.source import Source
from tests.support import commit, git

REPORT = "**Verified**.\n\n## What changes\n\nIt subtracts.\n\n## Checks\n\n- `make` passed\n\n## Criteria\n\n- met"


def repository(folder, files=None, messages=()):
    commit(folder, files or {"a.txt": "a\n"})
    for message in messages:
        git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return Source(folder)


@pytest.mark.parametrize(
    ("files", "style"),
    [
        ({"CONTRIBUTING.md": "Be kind.\n"}, Style()),
        ({".github/CONTRIBUTING.md": "Do not forget `git commit -s`.\n"}, Style(signs_off=True)),
        ({"CONTRIBUTING.rst": "Commits that do not include a Signed-off-by fail.\n"}, Style(signs_off=True)),
        ({".github/dco.yml": "require: {}\n"}, Style(signs_off=True)),
        ({"DCO": "Text\n", "AGENTS.md": "Agents MUST NOT add Signed-off-by tags.\n"}, Style()),
        ({"CONTRIBUTING.md": "A DCO is not required. We don't use conventional commits.\n"}, Style()),
        ({"AGENTS.md": "Titles are Conventional Commits.\n"}, Style(is_conventional=True)),
        ({"commitlint.config.mjs": "export default {}\n"}, Style(is_conventional=True)),
    ],
)
def test_a_repositorys_rules_give_its_style(tmp_path, files, style):
    assert style_of(repository(tmp_path / "repo", files), CommitSettings(), "7") == style


@pytest.mark.parametrize(
    ("message", "ticket", "style"),
    [
        ("feat(cart): add\n\nSigned-off-by: A <a@example.com>", "7", Style(is_conventional=True, signs_off=True)),
        ("[SHOP-1] Add", "SHOP-7", Style("[{ticket}] {subject}")),
        ("[SHOP-1] Add", "7", Style()),
    ],
)
def test_a_repositorys_history_gives_its_style_unless_it_is_set(tmp_path, message, ticket, style):
    source = repository(tmp_path / "repo", messages=[message] * 3)
    assert style_of(source, CommitSettings(), ticket) == style
    assert style_of(source, CommitSettings(sign_off=False, subject="{subject}"), ticket) == Style()


@pytest.mark.parametrize(
    ("style", "title", "first", "later"),
    [
        (Style(), "Add it", "Add it", "Follow up: Add it"),
        (Style(), "cart: add it", "cart: add it", "cart: follow up: add it"),
        (Style(is_conventional=True), "Add it.", "fix: add it", "fix: follow up: add it"),
        (Style(is_conventional=True), "feat(a)!: b", "feat(a)!: b", "feat(a)!: follow up: b"),
        (Style("{ticket} {subject}"), "S-7 Use {ticket}", "S-7 Use {ticket}", "S-7 Follow up: Use {ticket}"),
    ],
)
def test_every_subject_keeps_the_style(style, title, first, later):
    assert style.subject(title, "S-7", is_fix=True) == first
    assert style.subject(title, "S-7", is_fix=True, is_follow_up=True) == later


@pytest.mark.parametrize(
    ("title", "slug"),
    [
        ("Größe ändern schlägt fehl", "groesse-aendern-schlaegt-fehl"),
        ("Gro\u0308ße, café", "groesse-cafe"),
        ("ログイン後、ＡＰＩが落ちる", "ログイン後-apiが落ちる"),
        ("छूट जोड़ें", "छूट-जोड़ें"),
        ("⚠️ a\u202e..b@{", "a-b"),
        ("p0042: Über uns", "ueber-uns"),
        ("🎉", "change"),
    ],
)
def test_a_branch_name_is_readable_in_any_language(title, slug):
    assert branch_slug(title) == slug


@pytest.mark.parametrize(
    "path",
    [".github/PULL_REQUEST_TEMPLATE.md", "pull_request_template.md", ".gitlab/merge_request_templates/Default.md"],
)
def test_a_template_is_answered_under_its_own_headings_and_no_box_is_ticked(tmp_path, path):
    text = (
        "\ufeff<!-- Thanks!\n# Hidden -->\n## Type of change\n* [X] Fix\n## Summary\n<!-- Why? -->\n"
        "## How was it tested?\n- [x] In a browser\n## Related issue\n## Risks\n/label ~review\n"
    )
    template = template_of(repository(tmp_path / "repo", {path: text.replace("\n", "\r\n")}))

    assert fill(template, REPORT, "#7").split("\n\n") == [
        "**Verified**.",
        *("## Type of change", "* [ ] Fix"),
        *("## Summary", "It subtracts."),
        *("## How was it tested?", "- `make` passed", "- [ ] In a browser"),
        *("## Related issue", "#7"),
        "## Risks",
        "*Threadsmith ticks no box. What it checked is in this description.*",
        *("## Criteria", "- met"),
    ]


def test_bold_lines_serve_as_a_templates_headings():
    assert "**What it does**:\n\nIt subtracts.\n\n## Checks" in fill("**What it does**:", REPORT, "#7")


@pytest.mark.parametrize(
    ("said", "settings"),
    [
        ("GH013: Repository rule violations found - Commits must have verified signatures.", ["commits.signing_key"]),
        ("GitLab: Commit must be signed with a GPG key", ["commits.signing_key"]),
        ("GitLab: Author 'a@example.com' is not a member of team", ["commits.author"]),
        ("VS403702: a commit has author email 'a' which does not match", ["commits.author"]),
        ("GitLab: Commit message does not follow the pattern 'SHOP-'", ["commits.subject"]),
        ("GitLab: Branch name does not follow the pattern", ["branch_prefix"]),
        ("Commits must be signed off: no Signed-off-by", ["commits.sign_off: true"]),
        ("Not on Fridays", []),
    ],
)
def test_a_refusal_names_the_setting_that_meets_the_rule(said, settings):
    complaint = f"remote: {said} ! [remote rejected] abc -> fix/1-author-signature (pre-receive hook declined)"
    message = push_rules.explain(complaint, "fix/1-author-signature", "https://example.com/shop")
    assert [line.split("`")[1] for line in message.splitlines() if line.startswith("- ")] == settings
    assert said in message


@pytest.mark.parametrize("said", ["! [rejected] (fetch first)", "! [remote rejected] (cannot lock ref)"])
def test_a_branch_that_has_moved_is_no_rule(said):
    assert push_rules.explain(said, "fix/1", "https://example.com/shop") is None
