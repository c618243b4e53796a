import tracemalloc

from agent.code_tools import CodeTools
from agent.conversation import MAX_RESULT_CHARACTERS
from sandbox.index.code_index import CodeIndex
from sandbox.source import Source
from tests.support import commit


def reading_of(tmp_path, files):
    commit(tmp_path / "shop", files)
    return CodeTools({"shop": Source(tmp_path / "shop")}, CodeIndex(tmp_path / "index"))


async def test_a_flood_of_matches_is_cut_and_hides_no_other_file(tmp_path):
    reading = reading_of(tmp_path, {"db/seed.sql": "INSERT 'total';\n" * 1_500_000, "shop/cart.py": "total = 1\n"})

    tracemalloc.start()
    found = await reading.search_code("total")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 20 * 2**20
    assert len(found) <= MAX_RESULT_CHARACTERS
    assert found.endswith("Matching lines by file:]\ndb/seed.sql:1500000\nshop/cart.py:1")


async def test_one_enormous_line_is_clipped(tmp_path):
    reading = reading_of(tmp_path, {"bundle.js": "total;" * 1_000_000})

    found = await reading.search_code("total")

    assert found.startswith("bundle.js:1:total;")
    assert len(found) < 1000
