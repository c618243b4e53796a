from tests.triggers.conftest import desk, stack

__all__ = ["desk", "stack"]
