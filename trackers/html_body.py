"""This module converts Markdown to HTML and back."""

import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdown_it.utils import OptionsDict
from markdownify import ATX, MarkdownConverter

from core.markdown import fenced, parser

_CELL = "border:1px solid #ccc;padding:4px 8px"


def to_html(markdown: str) -> str:
    """Return HTML with only the tags that Markdown itself stands for.

    An image becomes a link, so nothing remote is loaded.
    """
    tokens = parser().parse(markdown)
    options = OptionsDict({**parser().options, "breaks": True})  # type: ignore[typeddict-item]
    page = BeautifulSoup(parser().renderer.render(tokens, options, {}), "html.parser")
    for image in page.find_all("img"):
        address = str(image["src"])
        image.replace_with(page.new_tag("a", href=address, string=str(image["alt"]) or address))
    for cell in page.find_all(["th", "td"]):
        cell["style"] = _CELL
    return str(page)


def to_markdown(html: str, *, plain_spaces: bool = True) -> str:
    """Convert HTML to Markdown. `plain_spaces` undoes the non-breaking spaces that web editors indent with."""
    page = BeautifulSoup(html.replace("\r\n", "\n"), "html.parser")
    if plain_spaces:
        for text in page.find_all(string=re.compile("\xa0")):
            text.replace_with(text.replace("\xa0", " "))
    try:
        return str(_Converter(heading_style=ATX, bullets="-", table_infer_header=True).convert_soup(page)).strip()
    except RecursionError:  # one pasted email chain must not fail every listing that holds its ticket
        return page.get_text("\n", strip=True)


class _Converter(MarkdownConverter):
    def escape(self, text: str, parent_tags: Any) -> str:
        """Escape only what would open a code block, so that names such as `max_size` stay searchable."""
        return re.sub(r"`{3,}|~{3,}", lambda run: "".join(f"\\{sign}" for sign in run[0]), text)

    def process_text(self, el: Any, parent_tags: Any = None) -> str:
        text: str = super().process_text(el, parent_tags)  # type: ignore[misc]
        if getattr(el.previous_sibling, "name", None) == "br":
            return text.lstrip("\n")
        return text

    def convert_br(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return " " if "_inline" in parent_tags else "\n"

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        for line in el.find_all("div"):  # an editor's lines: <div>text</div>, and <div><br></div> for an empty one
            if not line.find(["br", "div"]):
                line.append("\n")
        for line_break in el.find_all("br"):
            line_break.replace_with("\n")
        classes = str(el.code.get("class")) if el.code else ""
        found = re.search(r"language-([\w+#-]+)", classes)
        language = found[1] if found else ""
        return f"\n\n{fenced(el.get_text(), language)}\n\n"
