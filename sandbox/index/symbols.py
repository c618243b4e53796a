"""Definitions and imports, by tree-sitter. Grammars name their nodes so alike that one table serves them all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from sandbox.index.kinds import suffix

_GRAMMARS = {
    extension: grammar
    for grammar, extensions in {
        "python.language": "py pyi",
        "javascript.language": "js jsx mjs cjs",
        "typescript.language_typescript": "ts mts cts",
        "typescript.language_tsx": "tsx",
        "go.language": "go",
        "rust.language": "rs",
        "java.language": "java",
        "c_sharp.language": "cs",
        "c.language": "c",
        "cpp.language": "h cc cpp cxx hh hpp hxx inl ipp",
        "ruby.language": "rb rake",
        "php.language_php": "php",
        "kotlin.language": "kt kts",
    }.items()
    for extension in extensions.split()
}
_ROLES = {
    "type": r"(abstract_)?(class|interface|enum|record|struct|trait|object|annotation_type)_(definition|declaration)"
    r"|(class|struct|enum|union)_specifier|(struct|enum|union|trait|impl|mod)_item|class|module|type_spec",
    "function": r"(generator_)?(function|method|constructor|macro)_(definition|declaration|item|signature|elem)"
    r"|function_signature_item|abstract_method_signature|(singleton_)?method|preproc_function_def",
    "value": r"(type_alias|property|delegate|alias)_declaration|type_(alias|item|definition)|(const|static)_item"
    r"|(const|var)_spec|const_element|preproc_def|variable_declarator|assignment(_expression)?"
    r"|(public_)?field_definition|function_declarator|pair",
    "import": r"import(_from)?_statement|import(_declaration)?|(namespace_)?use_declaration|using_directive"
    r"|preproc_include|extern_crate_declaration",
    # Modules are often wrapped in one of these, so the functions inside count. The variables do not.
    "closure": r"arrow_function|function_expression|lambda(_expression)?|anonymous_function|do_block|for_statement",
    "opaque": r".*(comment|string|string_literal|identifier|_literal|parameters|parameter_list)|array|list|dictionary"
    r"|tuple|hash|initializer_list|decorator|attribute_item|jsx_element",
}
_REQUIRE = re.compile(
    rb"((const|let|var)\s[^=;]{1,200}=\s*)?require(_relative|_once)?[ (]+['\"_]|export\s+(\*|\{[^}]*\})\s*from"
)
_MAY_REQUIRE = ("call", "lexical_declaration", "variable_declaration", "expression_statement", "export_statement")
_NAME_HOLDERS = ("reference_declarator", "destructor_name", "const_element", "variable_name", "variable_declaration")
_MAX_SIGNATURE_BYTES = 400


@dataclass(frozen=True)
class Symbol:
    role: str
    """`type`, `function`, `value` or `import`."""
    name: str
    signature: str
    line: int
    lines: int
    depth: int


def symbols(path: str, content: bytes) -> list[Symbol] | None:
    """Return what a file declares outside function bodies, in order, or None for a language without a grammar."""
    grammar = _GRAMMARS.get(suffix(path))
    if grammar is None:
        return None
    # Kotlin's scanner never returns from an annotation at the very end of its input.
    content += b"\n"
    return list(_walk(Parser(_language(grammar)).parse(content).root_node, content))


@cache
def _language(grammar: str) -> Language:
    module, function = grammar.split(".")
    return Language(getattr(import_module(f"tree_sitter_{module}"), function)())


@cache
def _role(node_type: str) -> str | None:
    return next((role for role, types in _ROLES.items() if re.fullmatch(types, node_type)), None)


def _walk(root: Node, content: bytes) -> Iterator[Symbol]:
    pending = [(root, 0, False)]
    while pending:
        node, depth, is_local = pending.pop()
        role = _role(node.type) if node is not root else None
        if role == "import" or (node.type in _MAY_REQUIRE and _REQUIRE.match(content, node.start_byte)):
            statement = _flat(content[node.start_byte : node.end_byte])
            yield Symbol("import", "", statement, node.start_point[0] + 1, 1, depth)
            continue
        if role == "opaque":
            continue
        symbol = _definition(node, role, depth, content) if role in ("type", "function", "value") else None
        if symbol:
            if symbol.role != "value" or not (is_local or node.type == "pair"):
                yield symbol
            # JavaScript's `api = { get() {…} }` has members, as a type has.
            if role != "type":
                value = _value(node)
                if not value or value.type not in ("object", "class"):
                    continue
            depth += 1
        pending += [(child, depth, is_local or role == "closure") for child in reversed(node.named_children)]


def _definition(node: Node, role: str, depth: int, content: bytes) -> Symbol | None:
    name = _name(node)
    body = _body(node)
    if name is None or (body is None and node.type.endswith("_specifier")):  # C's `struct node *head` defines no type.
        return None
    if role == "value" and (body or node.type == "function_declarator"):
        role = "function"
    text = content[name.start_byte : name.end_byte].decode(errors="replace")
    line = name.start_point[0] + 1
    return Symbol(role, text, _signature(node, name, body, content), line, node.end_point[0] + 2 - line, depth)


def _name(node: Node) -> Node | None:
    """Return the innermost node that names this one: `run` in `int *Job::run()` and in `exports.run = …`."""
    found = None
    while inner := _naming_child(node):
        found = node = inner
    return found if found and not found.named_child_count else None


def _naming_child(node: Node) -> Node | None:
    for field in ("name", "declarator", "left", "property", "key"):
        child = node.child_by_field_name(field)
        if child:
            return child
    if node.type in ("impl_item", "generic_type", "type_alias"):
        return node.child_by_field_name("type")
    if node.type in _NAME_HOLDERS:
        return node.named_child(0) if node.named_child_count else None
    if node.type == "property_declaration":
        return next((part for part in node.children if part.type in ("variable_declaration", "property_element")), None)
    return None


def _value(node: Node) -> Node | None:
    return node.child_by_field_name("value") or node.child_by_field_name("right")


def _body(node: Node) -> Node | None:
    """Return the block of a definition, or of the function that it is set to."""
    value = _value(node)
    holder = value if value and _role(value.type) == "closure" else node
    return holder.child_by_field_name("body") or next(
        (child for child in node.children if child.type.endswith("_body")), None
    )


def _signature(node: Node, name: Node, body: Node | None, content: bytes) -> str:
    """Return the text from the start of the name's line, which skips annotations, up to the body."""
    start = max(name.start_byte - name.start_point[1], name.start_byte - _MAX_SIGNATURE_BYTES // 2)
    start = max(start, *(content.rfind(mark, start, name.start_byte) + 1 for mark in (b"{", b";")))
    comments = [part.start_byte for part in node.children if part.type == "comment" and part.start_byte > start]
    end = body.start_byte if body else node.end_byte
    text = content[start : min(end, start + _MAX_SIGNATURE_BYTES, *comments)]
    if body is None and _role(node.type) != "function" and node.type != "function_declarator":
        text = text.partition(b"\n")[0]
    return _flat(text).rstrip(" {:")


def _flat(text: bytes) -> str:
    return " ".join(text.decode(errors="replace").split())
