"""The base of every model that is stored as JSON."""

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    model_config = ConfigDict(
        defer_build=True, use_attribute_docstrings=True, serialize_by_alias=True, validate_by_name=True
    )
