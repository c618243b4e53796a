"""A server has both roles, unless `serve --only` gives it one."""

from enum import StrEnum


class Role(StrEnum):
    CHAT = "chat"
    """This role faces people: chat, webhooks, polling, reports and the console. It runs no repository code."""
    RUNS = "runs"
    """This role takes runs through their steps. It needs no chat token, and serves only probes and metrics."""


BOTH_ROLES = frozenset(Role)
