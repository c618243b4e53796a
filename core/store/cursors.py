"""Named cursors, which remember how far some repeated reading has got."""

from collections.abc import Iterable

from sqlalchemy import select

from core.store.database import Database, Transaction, lock
from core.store.tables import CursorRow


async def locked_cursor(tx: Transaction, name: str) -> CursorRow:
    """Return the cursor, locked until the transaction ends. A new one starts at 0."""
    await lock(tx, name)
    cursor = await tx.get(CursorRow, name)
    if cursor is None:
        cursor = CursorRow(name=name, position=0)
        tx.add(cursor)
    return cursor


async def move_cursor(tx: Transaction, name: str, position: float) -> None:
    cursor = await locked_cursor(tx, name)
    cursor.position = position


async def position_of(db: Database, name: str) -> float:
    return await db.first(select(CursorRow.position).where(CursorRow.name == name)) or 0


async def positions_of(db: Database, names: Iterable[str]) -> dict[str, float]:
    """Return the positions of those of these cursors that exist, by name."""
    cursors = await db.all_among(select(CursorRow), CursorRow.name, names)
    return {cursor.name: cursor.position for cursor in cursors}
