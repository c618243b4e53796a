"""What every package's settings model has in common."""

import os
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr

from core.redaction import keep_secret


class Settings(BaseModel):
    """A section of `threadsmith.yml`. A field's docstring is its line in the manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


def _registered(secret: SecretStr) -> SecretStr:
    keep_secret(secret.get_secret_value())
    return secret


Secret = Annotated[SecretStr, AfterValidator(_registered)]


def secret_from_env(name: str) -> str | None:
    """Return the variable's value, from now on redacted from all that we write."""
    value = os.environ.get(name, "").strip()
    return keep_secret(value) if value else None


def reveal(secret: SecretStr | None, or_env: str) -> str | None:
    """Return a configured secret, or else the usual environment variable for it."""
    return secret.get_secret_value() if secret else secret_from_env(or_env)
