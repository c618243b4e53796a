"""What a model might propose."""

from tests.fakes.model import call

BUG = {
    "title": "The total ignores refunds",
    "what_happens": "A refund is added.",
    "what_should_happen": "It is subtracted.",
    "how_to_reproduce": "Call total with one.",
    "must_not_change": "Plain sums.",
    "files": ["cart.py:2"],
}


def piece(name, *after, repo="", **spec):
    return {"name": name, "after": after, "repo": repo, "spec": {"goal": f"Build {name}.", "done": ["It works"]} | spec}


def epic(*slices):
    return call("propose_epic", title="Coupons", summary="Customers can use coupons.", slices=slices)


def chain(length):
    return epic(piece("part1"), *(piece(f"part{n}", f"part{n - 1}") for n in range(2, length + 1)))
