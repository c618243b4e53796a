"""Writes a spec as YAML whose meaning no web editor can change."""

import re

import yaml
from pydantic import JsonValue

ENTITY = re.compile(r"&#?\w+;")
_FRAGILE = re.compile(r"&(?=#?\w+;)|[\x85\xa0\u200b\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if _FRAGILE.search(text):
            style = '"'
        elif "\n" in text:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(data: JsonValue) -> str:
    """Return YAML with no HTML entity and no invisible character: real ones are escaped, inside double quotes."""
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    return _FRAGILE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
