"""Named counters, which give each number once."""

from core.store.database import Transaction, lock
from core.store.tables import CounterRow


async def locked_counter(tx: Transaction, name: str) -> CounterRow:
    """Return the counter, locked until the transaction ends. A new one starts at 0."""
    await lock(tx, name)
    counter = await tx.get(CounterRow, name)
    if counter is None:
        counter = CounterRow(name=name, value=0)
        tx.add(counter)
    return counter


async def next_number(tx: Transaction, name: str, *, past: int = 0) -> int:
    """Return a number that this counter has never given, and that is greater than `past`."""
    counter = await locked_counter(tx, name)
    counter.value = max(counter.value, past) + 1
    return counter.value
