import json

import pytest

from agent.code_tools import CodeTools
from core.encoding import decode
from core.errors import Refused
from sandbox.editing import with_edit, with_text
from sandbox.index.code_index import CodeIndex
from sandbox.source import Source
from tests.support import commit

SOURCE = ["def churn(rows):\n", '    return rows["größe"]']


def notebook(source=SOURCE, picture="iVBOR", indent=1, newline="\n"):
    outputs = [{"data": {"image/png": picture}, "metadata": {}, "output_type": "display_data"}]
    cells = [
        {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# Report"]},
        {"cell_type": "code", "execution_count": 1, "id": "b", "metadata": {}, "outputs": outputs, "source": source},
    ]
    whole = {"cells": cells, "metadata": {"scale": 1.5}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(whole, indent=indent, ensure_ascii=False).replace("\n", newline).encode()


def edit(content, old, new):
    return with_edit(decode(content), old, new, "n.ipynb")


async def test_a_notebook_with_huge_outputs_is_found_read_and_searched_by_its_cells(tmp_path):
    commit(tmp_path / "shop", {"n.ipynb": notebook(picture="iVBOR" * 1_200_000), "other.py": "x = 1\n"})
    tools = CodeTools({"shop": Source(tmp_path / "shop")}, CodeIndex(tmp_path / "index"))
    assert "3\t# %% [cell 2: code]\n4\tdef churn(rows):\n" in await tools.read_file("n.ipynb")
    assert 'n.ipynb:5:    return rows["größe"]' in await tools.search_code(r'rows\["')
    assert (await tools.find_code("churn")).startswith("n.ipynb\n  4: def churn")


@pytest.mark.parametrize("layout", [{}, {"newline": "\r\n"}, {"indent": None}])
def test_an_edit_changes_only_its_cells_source(layout):
    after = edit(notebook(**layout), "    return", "    # all\n    return")
    assert after == notebook([SOURCE[0], "    # all\n", SOURCE[1]], **layout)


def test_cells_are_added_and_removed_and_the_others_keep_their_outputs():
    after = json.loads(edit(notebook(), "# %% [cell 1: markdown]\n# Report", "# %% [code]\nimport os"))
    new, kept = after["cells"]
    assert new.pop("id")
    assert new == {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": ["import os"]}
    assert kept == json.loads(notebook())["cells"][1]


def test_a_new_notebook_can_be_written_as_cells():
    written = json.loads(with_text(decode(b""), "# %% [markdown]\nHello\n# %% [code]\n1 + 1\n", "n.ipynb"))
    assert [cell["source"] for cell in written["cells"]] == [["Hello"], ["1 + 1"]]


@pytest.mark.parametrize(
    ("content", "old", "new", "why"),
    [
        (notebook(), "(image/png)", "(none)", "Outputs cannot be edited"),
        (notebook(), "(image/png)", "(image/png)\nprint(1)", "belongs to no cell"),
        (notebook(["a\n", "# %% [code]\n", "b"]), "Report", "Title", "reads as a cell's heading"),
    ],
)
def test_an_edit_that_would_lose_text_is_refused(content, old, new, why):
    with pytest.raises(Refused, match=why):
        edit(content, old, new)
