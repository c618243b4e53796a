import re
from functools import partial
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.code_tools import CodeTools
from chatbot.dialog.partner.citations import Citations
from sandbox.source import Source
from tests.support import commit

LENGTHS = {"cart.py": 3, "src/tax.py": 2, "a/index.js": 1, "b/index.js": 5, "Makefile": 1, "app/[id]/page.tsx": 1}
ODD = [
    "app/(shop)/p.tsx",
    "app/(admin)/p.tsx",
    "(a)/[...b]/q.ts",
    "Shop UI/My Cart.cs",
    "資料/設定.py",
    "हिंदी.py",
    "a,b's.c",
]
LENGTHS |= dict.fromkeys(ODD, 2)
NO_LINE = "`cart.py` (*unverified: it has no such line*)"
FORMS = [
    "{0}:{1}",
    "`{0}:{1}`",
    "`./{0}:{1}:7`",
    "**{0}:{1}**",
    "_{0}:{1}_",
    "({0}#L{1})",
    "{0} line {1}",
    "`{0}`, line {1}",
    "line {1} of `{0}`",
    "`{0}:{1},{1}`",
    "`{0}:{1}, :{1}`",
    "[{0}:{1}](https://elsewhere.example/x)",
    "[`{0}:{1}`]({0})",
    "https://host.example/acme/shop/blob/main/{0}#L{1}",
    "| a | {0}:{1} |",
]
ORDINARY = [
    "at 12:30",
    "a 16:9 screen",
    "localhost:8080",
    "`db.acme.de:5432`",
    "example.com:8443",
    "example.com:80, :443",
    "python:3.11",
    "`library/postgres:16`",
    "https://example.org/a.py:3",
    "[the guide](https://example.org/guide)",
    "[write](mailto:a@example.org)",
    "handlers[name](request)",
    "`rows[0](a.b)`",
    "`cart.py`",
    "cart.py",
    "`items[1:2]`",
    "version 1.2:3",
    "List<T>",
    "`limit:1,000`",
    "`broker:9092,9093`",
    "https://host.example/other/lib/blob/v2/cart.py#L1",
    "[the upstream fix](https://host.example/other/lib/blob/main/cart.py)",
    "\n```\nghost.py:9 [a](b.py)\n```\n",
]


class Host:
    def permalink(self, commit, path, first, last):
        return f"https://code.example/{quote(path, safe='/[]')}@{first}-{last}"


@pytest.fixture(scope="module")
def citations(tmp_path_factory):
    repo = tmp_path_factory.mktemp("repo")
    commit(repo, {path: "x\n" * length for path, length in LENGTHS.items()} | {"logo.png": b"\0\n\0\n"})
    return partial(Citations, CodeTools({"shop": Source(repo)}, None), {"shop": SimpleNamespace(host=Host())})


@pytest.fixture(scope="module")
def checked(citations):
    return citations().checked


@pytest.mark.parametrize("text", ["`limit:1,000`", "line 3 of orders.csv", "`tax.py:1:5`", "`ghost.py:1,2`"])
def test_a_proposal_reads_as_it_was_written(citations, text):
    draft = citations(is_proposal=True)
    for shown in (draft.checked(text), draft.verbatim(text)):
        assert re.sub(r"\[(.*)\]\(.*\)", r"\1", shown) == text


@settings(max_examples=300)
@given(
    form=st.sampled_from(FORMS),
    path=st.sampled_from(["cart.py", "src/tax.py", "b/index.js", "ghost.py", "src/cart.py", "../cart.py", "/x/y.go"]),
    line=st.integers(0, 6),
    around=st.tuples(st.sampled_from(ORDINARY), st.sampled_from(ORDINARY)),
)
def test_a_citation_is_a_link_if_it_exists_and_is_marked_if_not(checked, form, path, line, around):
    before, after = around
    shown = checked(f"{before} see {form.format(path, line)}. {after}")

    assert shown.startswith(f"{before} see ")
    assert shown.endswith(f". {after}")
    shown = shown.removeprefix(before).removesuffix(after)
    exists = 1 <= line <= LENGTHS.get(path, 0)
    assert set(re.findall(r"https://[^\s)]+", shown)) == (
        {f"https://code.example/{path}@{line}-{line}"} if exists else set()
    )
    assert ("unverified" in shown) != exists


@given(st.lists(st.sampled_from(ORDINARY) | st.text("ab *_`[]()\n<>#-", max_size=8), max_size=8))
def test_ordinary_text_is_left_alone(checked, pieces):
    text = " ".join(piece for piece in pieces if "`" not in piece or piece in ORDINARY)
    assert checked(text) == text


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("tax.py:1-2", "[`src/tax.py:1-2`](https://code.example/src/tax.py@1-2)"),
        ("Makefile:1", "[`Makefile:1`](https://code.example/Makefile@1-1)"),
        ("`app/[id]/page.tsx:1`", "[`app/[id]/page.tsx:1`](https://code.example/app/[id]/page.tsx@1-1)"),
        ("(cart.py:1, :9)", "([`cart.py:1`](https://code.example/cart.py@1-1), " + NO_LINE + ")"),
        ("`cart.py:9` and `:3`", NO_LINE + " and [`cart.py:3`](https://code.example/cart.py@3-3)"),
        ("cart.py:2-9", "`cart.py` (*unverified: it has no such line*)"),
        ("cart.py:3-2", "`cart.py` (*unverified: it has no such line*)"),
        ("logo.png:1", "`logo.png` (*unverified: it has no such line*)"),
        ("index.js:4", "`index.js` (*unverified: several files have this name*)"),
        ("Dockerfile:4", "`Dockerfile` (*unverified: no such file*)"),
        ("ghost.py:2000", "`ghost.py` (*unverified: no such file*)"),
        ("[the sum](cart.py#L99)", "the sum"),
    ],
)
def test_ranges_short_names_and_odd_files(checked, written, shown):
    assert checked(written) == shown


@pytest.mark.parametrize("path", [*ODD, "cart.py"])
@pytest.mark.parametrize("around", ["See {}.", "({})", "合計は{}で計算", "場所:{}。", "ดูที่{}ครับ", "{}에서"])
def test_any_path_is_checked_in_any_script(checked, path, around):
    link = f"[`{path}:2`]({Host().permalink('', path, 2, 2)})"
    for form in ("{}:{}", "`{}:{}`", "`{}`, line {}"):
        assert checked(around.format(form.format(path, 2))) == around.format(link)
        assert checked(around.format(form.format(path, 9))) == around.format(NO_LINE.replace("cart.py", path))


@pytest.mark.parametrize(
    ("around", "path"),
    [("See {}.", "app/(ghost)/p.tsx"), ("`{}`", "Old UI/Ghost.cs"), ("合計は{}で", "ghost.py"), ("{}", "écart.py")],
)
def test_an_odd_path_that_does_not_exist_is_marked(checked, around, path):
    marked = f"`{path}` (*unverified: no such file*)"
    assert checked(around.format(f"{path}:1")) == around.replace("`", "").format(marked)


def test_a_command_that_names_a_line_stays_a_command(checked):
    assert checked("`vim cart.py:2`") == "`vim cart.py:2`"
