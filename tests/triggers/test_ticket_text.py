"""What is read from a ticket's own words.

Anyone can write a ticket, so some here are large enough that a pattern which starts again at every character would not
end within the suite's timeout.
"""

from datetime import UTC, datetime

import pytest

from pipelines.specs import ticket_fields
from pipelines.steps.ticket import _says_something
from trackers.tracker import Ticket, User

MANY = 1_000_000


def ticket(body):
    return Ticket("1", "", "Discounts", body, (), True, User("sam", "Sam"), datetime.now(UTC))


@pytest.mark.parametrize("line", ["Parent: #7", "**parent:** `#7`", "Parent: [#7](https://git.example/issues/7)"])
def test_a_line_is_read_through_its_markup_and_not_in_code(line):
    assert ticket_fields.named(ticket(f"Words\n\n{line}"), "Parent") == ["#7"]
    assert ticket_fields.named(ticket(f"  ```\n{line}\n```"), "Parent") == []


def test_a_line_is_read_after_a_great_many_blank_lines_or_open_links():
    assert ticket_fields.named(ticket("\n" * MANY + "Parent: #7"), "Parent") == ["#7"]
    for piece in ("[", "[a]("):
        assert ticket_fields.named(ticket(f"Parent: #7 {piece * MANY}"), "Parent")[0] == "#7"


@pytest.mark.parametrize("piece", ["\n", "<!-- Describe it "])
def test_a_great_many_blank_lines_or_open_comments_say_nothing(piece):
    assert not _says_something(ticket(piece * MANY))
    assert _says_something(ticket("It is wrong.\n" + piece * MANY))


def test_a_branch_name_does_not_end_in_a_loose_word():
    assert ticket_fields.slug("get_retry_request() crashes when the reason is a class") == "get-retry-request-crashes"
