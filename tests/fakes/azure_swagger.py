"""Holds the Azure DevOps fake, and the requests it gets, to the published Swagger files where they are present."""

import json
import re
from functools import cache

from tests.support import ROOT

_FILES = {"wit": "azure-devops-work-items-7.1.json", "git": "azure-devops-git-7.1.json"}
_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}
_UNLISTED = {"multilineFieldsFormat", "commentId"}  # of version 7.2, and of older comments


@cache
def _load(area):
    path = ROOT.parent / "shared/schemas" / _FILES.get(area, "none")
    if not path.exists():
        return None
    swagger = json.loads(path.read_text(encoding="utf-8-sig"))
    operations = []
    for template, methods in (swagger["paths"] | swagger.get("x-ms-paths", {})).items():
        parts = re.split(r"\{\w+\}", template.partition("?")[0].partition("/_apis/")[2])
        pattern = re.compile("[^/]+".join(map(re.escape, parts)), re.IGNORECASE)
        operations += [(method.upper(), pattern, operation) for method, operation in methods.items()]
    return swagger["definitions"], operations


def departures(request, body, answer):
    """How the exchange departs from the published operation that it is nearest to."""
    path = request.path.partition("/_apis/")[2]
    if not (loaded := _load(path.partition("/")[0])):
        return []
    definitions, operations = loaded
    fitting = [each for method, pattern, each in operations if method == request.method and pattern.fullmatch(path)]
    found = [list(_against(operation, definitions, request, body, answer)) for operation in fitting]
    return min(found, key=len, default=[f"no operation {request.method} {path}"])


def _against(operation, definitions, request, body, answer):
    parameters = [each for each in operation["parameters"] if "name" in each]
    known = {"api-version", *(each["name"] for each in parameters if each["in"] == "query")}
    yield from (f"unknown parameter {name}" for name in request.query.keys() - known)
    if request.query.get("api-version") != operation["x-ms-docs-override-version"]:
        yield f"api-version should be {operation['x-ms-docs-override-version']}"
    for parameter in (each for each in parameters if each["in"] == "body"):
        if request.content_type not in operation["consumes"]:
            yield f"content type should be {operation['consumes']}"
        yield from _value(body, parameter["schema"], definitions, "request")
    schema = operation["responses"]["200"]["schema"]
    yield from _value(answer["value"] if schema.get("type") == "array" else answer, schema, definitions, "answer")


def _flat(schema, definitions):
    if "$ref" in schema:
        return _flat(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    for parent in (_flat(each, definitions) for each in schema.get("allOf", ())):
        schema = schema | parent | {"properties": parent.get("properties", {}) | schema.get("properties", {})}
    return schema


def _value(value, schema, definitions, place):
    """Stricter than JSON Schema: a property that the file does not list is an error. A bare object is anything."""
    schema = _flat(schema, definitions)
    if value is None:
        return
    kind = dict if schema.get("properties") else _TYPES.get(schema.get("type"), object)
    if not isinstance(value, kind) or value not in schema.get("enum", [value]):
        yield f"{place} cannot be {value!r:.60}"
    elif kind is list:
        for item in value:
            yield from _value(item, schema["items"], definitions, f"{place}[]")
    elif kind is dict:
        for name in value.keys() - _UNLISTED:
            if name in schema["properties"]:
                yield from _value(value[name], schema["properties"][name], definitions, f"{place}.{name}")
            else:
                yield f"{place}.{name} is not published"
