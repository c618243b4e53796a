"""This page shows what was spent."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from math import floor, log10

from sqlalchemy import select

from agent.budget import Cost, costs_by, total
from chatbot.console.request_context import RequestContext, Values
from chatbot.console.search import Word, matching
from core.store.people import names_of
from core.store.tables import RunRow, SpendRow
from pipelines.runs.view import RunView

PERIODS = ("30", "7", "90")
_LONGEST_CALL_SECONDS = 15 * 60


@dataclass(frozen=True)
class Settled:
    """The days before yesterday no longer change, so each one's costs are added up once, and kept here."""

    by_person: dict[str, list[Cost]] = field(default_factory=dict)
    by_run: dict[str, list[Cost]] = field(default_factory=dict)


async def summary(settled: Settled, context: RequestContext) -> Values:
    """Sum up the spending. A search narrows the lists of people and of runs."""
    period = context.choice("days", PERIODS)
    today = datetime.now(UTC).date()
    days = [today - timedelta(back) for back in reversed(range(int(period)))]
    accounts = {(day, project): f"day:{project}:{day}" for day in days for project in context.projects}
    is_ours = context.is_ours(SpendRow.account)
    is_recent = SpendRow.at > time.time() - _LONGEST_CALL_SECONDS
    new = {*accounts.values()} - settled.by_person.keys()
    spent = settled.by_person | await costs_by(
        context.reader, SpendRow.person, SpendRow.day_account, new, is_ours, may_be_going=is_recent
    )
    is_our_run = is_ours & SpendRow.account.startswith("run:")
    on_runs = settled.by_run | await costs_by(
        context.reader, SpendRow.account, SpendRow.day_account, new, is_our_run, may_be_going=is_recent
    )
    for (day, _), account in accounts.items():
        if day < days[-2]:
            settled.by_person[account] = spent[account]
            settled.by_run[account] = on_runs[account]

    cells = {key: total(spent[account]) for key, account in accounts.items()}
    by_day = {day: total([cells[day, project] for project in context.projects]) for day in days}
    by_project = [total([cells[day, project] for day in days], project) for project in context.projects]
    return {
        "period": period,
        "periods": sorted(PERIODS, key=int),
        "total": total(by_project),
        "cells": {key: cost for key, cost in cells.items() if cost.calls},
        "by_day": by_day,
        "top": _round_up(max(cost.usd for cost in by_day.values())),
        "by_project": _dearest_first(by_project),
        **await _by_person(context, _summed(spent[account] for account in accounts.values())),
        **await _by_run(context, _summed(on_runs[account] for account in accounts.values())),
    }


async def _by_person(context: RequestContext, costs: list[Cost]) -> Values:
    if context.search_words:
        people = select(SpendRow.person).distinct().subquery().c.person
        is_found = matching(context, lambda word: word.in_person(people))
        found = set(await context.reader.scalars(select(people).where(is_found)))
        costs = [cost for cost in costs if cost.step in found]
    page = context.page_of(costs, "page")
    return {"by_person": page, "names": await names_of(context.reader, [cost.step for cost in page.rows])}


async def _by_run(context: RequestContext, costs: list[Cost]) -> Values:
    ids = await context.reader.scalars(context.runs.with_only_columns(RunRow.id).where(matching(context, Word.in_run)))
    found = {f"run:{id}": id for id in ids}
    page = context.page_of([cost for cost in costs if cost.step in found], "runs")
    rows = await context.reader.scalars(select(RunRow).where(RunRow.id.in_(found[cost.step] for cost in page.rows)))
    return {"by_run": page, "runs": {f"run:{row.id}": RunView(row) for row in rows}}


def _summed(days: Iterable[list[Cost]]) -> list[Cost]:
    """Add up the costs of the same name over these days, and put the dearest first."""
    named = defaultdict(list)
    for costs in days:
        for cost in costs:
            named[cost.step].append(cost)
    return _dearest_first(total(costs, name) for name, costs in named.items())


def _dearest_first(costs: Iterable[Cost]) -> list[Cost]:
    return sorted(costs, key=lambda cost: -cost.usd)


def _round_up(usd: float) -> float:
    """Return the top of the chart's scale: a round sum whose half is round too."""
    usd = max(usd, 0.02)
    power = 10.0 ** floor(log10(usd))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= usd)
