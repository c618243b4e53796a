import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.index.hits import Line
from sandbox.index.words import terms
from sandbox.source import Source
from tests.support import commit, git

RETRY = "def retry_with_backoff(call):\n    # Wait longer after each failure.\n    return call()\n"
SHOP = {
    "shop/retry.py": RETRY,
    "shop/cart.py": "from shop import money\nclass Cart:\n    def total(self):\n        return money.add(self.rows)\n",
    "shop/money.py": "def add(prices):\n    return sum(prices)\n",
    "shop/checkout.py": "def pay(cart):\n    return retry_with_backoff(cart.total)\n",
    "web/headers.ts": "export function parseHTTPHeaders(raw: string) {\n  return raw.split(':');\n}\n",
    "docs/install.md": "# Installing\n\nInstall the shop on Kubernetes with the Helm chart.\n",
    "deploy/values.yml": "replicaCount: 3\n",
    "tests/test_retry.py": "def test_retry_with_backoff():\n    assert retry_with_backoff(int) == 0\n",
}


async def paths(index, repo, query, top=10):
    return [hit.path for hit in await index.find(Source(repo), query, top)]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("retry_with_backoff", "shop/retry.py"),
        ("Where do we wait between retries?", "shop/retry.py"),
        ("parsing an HTTP header", "web/headers.ts"),
        ("Cart.total is wrong", "shop/cart.py"),
        ("the HTTP return value", "web/headers.ts"),
        ("money.py", "shop/money.py"),
        ("How do I install the shop with Helm?", "docs/install.md"),
        ("What is the replica count of the shop?", "deploy/values.yml"),
        ("docs/install.md", "docs/install.md"),
        ("tests/test_retry.py", "tests/test_retry.py"),
        ('It crashes\n  File "/srv/app/shop/money.py", line 2, in <lambda>\nTypeError', "shop/money.py"),
        ("It crashes\n    at C:\\build\\web\\headers.ts:2:10", "web/headers.ts"),
    ],
)
async def test_the_file_that_is_meant_comes_first(index, repo, query, first):
    commit(repo, SHOP)
    assert (await paths(index, repo, query))[0] == first


async def test_copies_that_are_not_ours_to_change_rank_below_the_source(index, repo):
    copies = {
        "vendor/retry.py": RETRY,
        "node_modules/retry/retry.py": RETRY * 20,
        "gen/retry.py": "# Generated. DO NOT EDIT.\n" + RETRY,
        "examples/retry.py": RETRY,
    }
    unread = {"app.js": "retry_with_backoff();" * 500, "a.bin": b"\0retry_with_backoff", "big.py": RETRY * 30_000}
    commit(repo, SHOP | copies | unread)
    found = await paths(index, repo, "retry with backoff", top=50)
    assert found[0] == "shop/retry.py"
    assert set(copies) <= set(found)
    assert set(unread).isdisjoint(found)
    assert (await paths(index, repo, "big.py"))[0] == "big.py"


async def test_a_path_tells_files_of_one_name_apart(index, repo):
    commit(repo, {f"{folder}/core/views.py": "pass\n" for folder in ("admin", "blog", "shop")})
    assert (await paths(index, repo, "admin blog crash\n/srv/shop/core/views.py:1"))[0] == "shop/core/views.py"


async def test_of_two_equal_files_the_one_changed_lately_comes_first(index, repo):
    commit(repo, {"a.py": RETRY, "b.py": ""})
    commit(repo, {"b.py": RETRY})
    assert await paths(index, repo, "backoff") == ["b.py", "a.py"]


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
async def test_a_hit_carries_the_lines_that_matched(index, repo, encode):
    commit(repo, {"long.py": encode("# café\n" + "pass\n" * 99 + RETRY + "pass\n" * 100)})
    [hit] = await index.find(Source(repo), "backoff after a failure")
    assert hit.lines == (Line(101, "def retry_with_backoff(call):"), Line(102, "# Wait longer after each failure."))
    [hit] = await index.find(Source(repo), "café")
    assert hit.lines == (Line(1, "# café"),)


async def test_a_name_alone_shows_its_definition(index, repo):
    commit(repo, {"cart.py": "Cart(Cart, Cart)\n" * 30 + "class Cart: pass\n"})
    [hit] = await index.find(Source(repo), "Cart")
    assert hit.lines == (Line(31, "class Cart: pass"),)


@pytest.mark.parametrize("query", ["проверка заказа", "验证", "Größe", "naïve file", "request context"])
async def test_any_script_and_any_word_can_be_searched(index, repo, query):
    wanted = "# Проверка заказа\n# 用户身份验证失败\n# „Größe“ \n# request context\n"
    commit(repo, SHOP | {"a naïve\tfile.py": wanted, "latin.py": b"# caf\xe9\n"})
    assert (await paths(index, repo, query))[0] == "a naïve\tfile.py"


@pytest.mark.parametrize("query", ["", "  \n", "?!", "zeppelin", "\0\ud800", '"(a OR* [', "x" * 2_000_000], ids=len)
async def test_a_query_that_matches_nothing_finds_nothing(index, repo, query):
    commit(repo, {"shop/money.py": SHOP["shop/money.py"]})
    assert await paths(index, repo, query) == []


async def test_a_commit_with_no_files_or_only_links_has_no_hits_and_no_map(index, repo):
    commit(repo, {})
    (repo / "retry").symlink_to("elsewhere")
    git(repo, "add", "retry")
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},retry_module")
    git(repo, "commit", "-m", "Link")
    assert await paths(index, repo, "retry") == []
    assert await index.project_map(Source(repo), 1000, 100) == ""


@given(st.lists(st.sampled_from(["parse", "http", "header", "url", "cache"]), min_size=1, max_size=4))
def test_every_naming_style_gives_the_same_terms(words):
    styles = ["_".join(words), "-".join(words), "".join(map(str.title, words)), "_".join(words).upper()]
    assert {terms(style).tobytes() for style in styles} == {terms(" ".join(words)).tobytes()}


async def test_run_records_are_searched_only_when_asked_for(index, repo):
    commit(repo, {"ship.py": "zeppelin = 1\n", ".agentsmith/runs/r01-a/result.md": "zeppelin\n"})
    source = Source(repo)
    assert [hit.path for hit in await index.find(source, "zeppelin")] == ["ship.py"]
    assert (await source.grep("zeppelin")).lines == ["ship.py:1:zeppelin = 1"]
    assert (await source.grep("zeppelin", ".agentsmith")).lines == [".agentsmith/runs/r01-a/result.md:1:zeppelin"]
