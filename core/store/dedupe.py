"""Remembers what has been handled, so that a repeated delivery or reading does nothing.

A key is recorded in the transaction that acts on it. Then either both happen or neither does.
"""

from collections.abc import Mapping
from typing import TypeVar

from sqlalchemy import select

from core.store.database import Database, Transaction, lock
from core.store.tables import HandledRow

T = TypeVar("T")


async def mark_handled(tx: Transaction, key: str) -> bool:
    """Record the key, and return whether it is new. Of several transactions at once, only one finds it new."""
    await lock(tx, key)
    if await tx.get(HandledRow, key):
        return False
    tx.add(HandledRow(key=key))
    return True


async def is_handled(db: Database, key: str) -> bool:
    return await db.has(HandledRow, key)


async def only_unhandled(db: Database, by_key: Mapping[str, T]) -> dict[str, T]:
    """Return the items whose keys are not recorded, in their order."""
    handled = set(await db.all_among(select(HandledRow.key), HandledRow.key, by_key))
    return {key: item for key, item in by_key.items() if key not in handled}
