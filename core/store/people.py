"""Remembers what people are called, so that a page can name them without asking their service."""

from collections.abc import Iterable

from sqlalchemy import select

from core.store.database import Database, Transaction, lock
from core.store.tables import PersonRow


async def remember_name(db: Database, id: str, name: str) -> None:
    """Store a person's latest name. A service that gives only the id leaves the known name as it is."""
    if name in ("", id.partition(":")[2]) or name == await db.first(select(PersonRow.name).filter_by(id=id)):
        return
    async with db.transaction() as tx:
        await lock(tx, f"person:{id}")
        row = await tx.get(PersonRow, id) or PersonRow(id=id)
        row.name = name
        tx.add(row)


async def names_of(reader: Transaction, ids: Iterable[str]) -> dict[str, str]:
    """Return each person's name by their id. Someone whose name was never seen is called by their id."""
    names = {id: id for id in ids}
    for row in await reader.scalars(select(PersonRow).where(PersonRow.id.in_(names))):
        names[row.id] = row.name
    return names
