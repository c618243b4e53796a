"""History, references, owners, and the code beyond a repository's own files."""

from types import SimpleNamespace

import pytest

from agent import folder_rules, repo_context
from agent.code_tools import CodeTools
from agent.conversation import Conversation
from agent.messages import ToolCall
from agent.settings import AgentSettings
from chatbot.dialog.partner.citations import Citations
from sandbox.codeowners import owners
from sandbox.index.code_index import CodeIndex
from sandbox.mirror import Mirror
from sandbox.packages import InstalledPackages
from sandbox.source import Source
from tests.support import commit, git

FILES = {
    "cart.py": "def net_total(prices):\n    return sum(prices)\n",
    "till.py": "class Till:\n    def pay(\n        self,\n    ):\n        if self:\n            net_total([])\n",
    "gross.py": "my_net_total = net_totals = 1\n",
    "tests/test_cart.py": "def test_sums():\n    assert net_total([1])\n",
    "requirements.txt": "money==2.1\n",
}


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.repo = folder / "shop"
        commit(self.repo, FILES | {"cart.py": "LEGACY_FEE = 3\n"}, "Begin")
        git(self.repo, "tag", "release/1")
        self.removal = commit(self.repo, FILES, "Drop the fee\n\nThe bank stopped charging it.")
        self.mirror = Mirror(str(self.repo), folder / "mirrors")
        self.packages = InstalledPackages("shop", folder / "entries", folder / "packages")
        self.host = SimpleNamespace(permalink=lambda commit, path, *_: f"https://host/{commit}/{path}")

    async def use(self, tool, **arguments):
        self.tools = CodeTools({"shop": await self.mirror.latest()}, CodeIndex(self.folder / "index"), {"shop": self})
        return await answer(self.tools, tool, **arguments)

    def checked(self, text):
        return Citations(self.tools, {"shop": self}).checked(text)

    def install(self, files):
        for path, text in files.items():
            file = self.folder / "entries/one" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        self.packages.record(Source(self.repo), "one")


async def answer(toolset, tool, **arguments):
    tools = {each.spec.name: each for each in await toolset.tools()}
    return (await tools[tool].run(ToolCall("1", tool, arguments))).for_model.text


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


async def test_the_commit_that_removed_a_text_is_found_with_its_reason_and_diff(shop):
    commit(shop.repo, {"cart.py": FILES["cart.py"] + "\n"}, "Unrelated")
    log = await shop.use("git_log", text="LEGACY_FEE")
    assert [line.rpartition(": ")[2] for line in log.split("\n")] == ["Drop the fee", "Begin"]
    shown = await shop.use("git_show", commit=log.split()[0])
    assert "The bank stopped charging it." in shown and "-LEGACY_FEE = 3" in shown


@pytest.mark.parametrize("revision", ["nothing", "--output=x", "HEAD:cart.py", "main..main"])
async def test_what_is_no_revision_is_refused(shop, revision):
    assert "has no commit, branch or tag" in await shop.use("git_show", commit=revision)


async def test_another_revision_is_read_and_its_citations_link_to_that_commit(shop):
    found = await shop.use("search_code", pattern="FEE", path=".at/release/1")
    assert found == ".at/release/1/cart.py:1:LEGACY_FEE = 3"
    assert git(shop.repo, "rev-parse", "release/1") in shop.checked("`.at/release/1/cart.py:1`")
    assert shop.removal in shop.checked("`test_cart.py:1`")


async def test_a_branch_that_is_newer_than_the_mirror_is_fetched(shop):
    await shop.mirror.latest()
    git(shop.repo, "branch", "new", "release/1")
    assert await shop.use("read_file", path=".at/new/cart.py") == "1\tLEGACY_FEE = 3"


async def test_references_are_the_definition_its_callers_and_its_tests(shop):
    assert (await shop.use("find_references", name="cart.net_total()")).split("\n") == [
        *("Defined:", "cart.py:1: def net_total(prices):"),
        *("Used in code:", "till.py:6 in pay: net_total([])"),
        *("Used in tests:", "tests/test_cart.py:2 in test_sums: assert net_total([1])"),
    ]


async def test_references_follow_changes_made_since_the_indexed_commit(shop):
    await shop.use("list_files")
    commit(shop.repo, {"till.py": None, "new.py": "net_total([2])\n"})
    shop.tools.sources["shop"] = await shop.mirror.latest()
    found = await answer(shop.tools, "find_references", name="net_total")
    assert "new.py:1" in found and "till.py" not in found


async def test_a_submodule_is_read_at_its_pinned_commit_and_a_wider_search_says_that_it_left_it_out(shop):
    library = shop.folder / "money"
    commit(library, {"money.py": "ROUNDING = 'even'\n"})
    git(shop.repo, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/money")
    commit(shop.repo, {})
    commit(library, {"money.py": "ROUNDING = 'up'\n"})
    assert "Left out: vendor/money" in await shop.use("search_code", pattern="ROUNDING")
    assert "only at the commit" in await shop.use("read_file", path=".at/main/vendor/money/money.py")
    found = await shop.use("search_code", pattern="ROUNDING", path="vendor/money")
    assert found == "vendor/money/money.py:1:ROUNDING = 'even'"
    assert "unverified" not in shop.checked("`vendor/money/money.py:1`")


SITE = "checkout/.venv/lib/python3.11/site-packages"
INSTALLED = {
    f"{SITE}/money/core.py": "CENTS = 100\n",
    f"{SITE}/py_money-2.1.dist-info/RECORD": "money/core.py,,\n",
    "checkout/node_modules/@acme/pad/package.json": '{"version": "1.0.3"}',
    "home/go/pkg/mod/example.com/!acme/log@v1.2.0/log.go": "package log\n",
    "home/.cargo/registry/src/index/serde-json-1.0.9/lib.rs": "",
}


async def test_installed_packages_are_listed_read_and_cited(shop):
    shop.install(INSTALLED)
    assert set((await shop.use("list_files", path=".deps")).split("\n")) == {
        *(".deps/money/ (py_money 2.1)", ".deps/@acme/pad/ (1.0.3)"),
        *(".deps/example.com/Acme/log/ (v1.2.0)", ".deps/serde-json/ (1.0.9)"),
    }
    assert await shop.use("read_file", path=".deps/money/core.py") == "1\tCENTS = 100"
    assert shop.checked("`money/core.py:1`") == "`.deps/money/core.py:1`"
    assert "it has no such line" in shop.checked("`.deps/money/core.py:2`")


async def test_packages_that_were_installed_for_other_versions_are_not_shown(shop):
    shop.install(INSTALLED)
    commit(shop.repo, {"requirements.txt": "money==3\n"})
    assert "No dependencies are installed" in await shop.use("read_file", path=".deps/money/core.py")


async def test_links_that_leave_the_installed_files_are_not_followed(shop):
    shop.install(INSTALLED)
    commit(shop.folder / "outside", {"package.json": '{"version": "1"}'})
    (shop.folder / "entries/one" / SITE / "money/link.py").symlink_to(shop.folder / "outside/package.json")
    (shop.folder / "entries/one/checkout/node_modules/out").symlink_to(shop.folder / "outside")
    assert await shop.use("list_files", path=".deps/money") == ".deps/money/core.py"
    assert "No installed package" in await shop.use("list_files", path=".deps/out")


async def test_owners_are_those_of_codeowners_and_the_most_frequent_authors(shop):
    rules = "* @all\n*.js @web # why\n/docs/* @docs\nlogs/ @ops\n/a/**/z @deep\n/free\n[Data][2] @dba\n*.sql\n"
    commit(shop.repo, {".github/CODEOWNERS": rules})
    expected = {"x/y.js": ["@web"], "docs/a.md": ["@docs"], "docs/b/a.md": ["@all"], "x/logs/y": ["@ops"]}
    expected |= {"a/z/f": ["@deep"], "free/f": [], "q.sql": ["@all", "@dba"], "logs": ["@all"]}
    assert {path: owners(Source(shop.repo), path) for path in expected} == expected
    found = await shop.use("find_owners", path="cart.py")
    assert found == "CODEOWNERS names: @all\nMost of its recent commits: test@example.com (2)"


def test_rules_bring_what_they_import_and_a_folders_rules_come_once(tmp_path):
    files = {
        "CLAUDE.md": "See @docs/a.md, not `@docs/quoted.md` or @../outside.md.",
        "docs/a.md": "Rule a. @b.md",
        "docs/b.md": "Rule b. @a.md",
        "docs/quoted.md": "Rule quoted.",
        "api/AGENTS.md": "Rule api.",
        "api/v1/CLAUDE.md": "Rule v1. @../../docs/a.md",
        "web/AGENTS.md": "Rule web.",
    }
    commit(tmp_path / "shop", files)
    source = Source(tmp_path / "shop")
    conversation = Conversation("c", repo_context.rules("shop", source, AgentSettings()))
    for _ in range(2):
        folder_rules.add_rules(conversation, {"": source}, ["api/v1/new.py", "../web"], AgentSettings())
    (entry,) = conversation.entries
    seen = conversation.system + entry.text
    assert [seen.count(f"Rule {name}.") for name in ("a", "b", "api", "v1", "quoted", "web")] == [1, 1, 1, 1, 0, 0]


async def test_only_a_message_about_the_code_is_taken_for_one(shop):
    await shop.use("list_files")
    about = ["how are the prices summed?", "is the till slow?"]
    others = ["hi there, what can you do?", "thanks, that makes sense", "who is on holiday in August?"]
    assert [text for text in about + others if await shop.tools.is_about_code(text)] == about
