"""This page shows what was spent."""

import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from math import floor, log10

from agent.budget import Cost, costs_by, total
from chatbot.console.request_context import RequestContext, Values
from core.store.tables import SpendRow

PERIODS = ("30", "7", "90")
_LONGEST_CALL_SECONDS = 15 * 60


async def summary(settled: dict[str, list[Cost]], context: RequestContext) -> Values:
    """Sum up the spending.

    The days before yesterday no longer change, so they are added up once, and kept in `settled`.
    """
    period = context.choice("days", PERIODS)
    today = datetime.now(UTC).date()
    days = [today - timedelta(back) for back in reversed(range(int(period)))]
    accounts = {(day, project): f"day:{project}:{day}" for day in days for project in context.projects}
    is_ours = context.is_ours(SpendRow.account)
    is_recent = SpendRow.at > time.time() - _LONGEST_CALL_SECONDS
    new = {*accounts.values()} - settled.keys()
    spent = settled | await costs_by(
        context.reader, SpendRow.person, SpendRow.day_account, new, is_ours, may_be_going=is_recent
    )
    settled |= {account: spent[account] for (day, _), account in accounts.items() if day < days[-2]}

    cells = {key: total(spent[account]) for key, account in accounts.items()}
    by_day = {day: total([cells[day, project] for project in context.projects]) for day in days}
    by_project = [total([cells[day, project] for day in days], project) for project in context.projects]
    of_person = defaultdict(list)
    for cost in (cost for account in accounts.values() for cost in spent[account]):
        of_person[cost.step].append(cost)
    by_person = [total(costs, person) for person, costs in of_person.items()]
    return {
        "period": period,
        "periods": sorted(PERIODS, key=int),
        "total": total(by_project),
        "cells": {key: cost for key, cost in cells.items() if cost.calls},
        "by_day": by_day,
        "top": _round_up(max(cost.usd for cost in by_day.values())),
        "by_project": _dearest_first(by_project),
        "by_person": context.page_of(_dearest_first(by_person), "page"),
    }


def _dearest_first(costs: Iterable[Cost]) -> list[Cost]:
    return sorted(costs, key=lambda cost: -cost.usd)


def _round_up(usd: float) -> float:
    """Return the top of the chart's scale: a round sum whose half is round too."""
    usd = max(usd, 0.02)
    power = 10.0 ** floor(log10(usd))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= usd)
