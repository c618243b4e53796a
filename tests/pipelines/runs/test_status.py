import pytest

from pipelines.runs.status import RunStatus
from pipelines.runs.transitions import IllegalTransition, Input, transition

# A row is an input, a column the status before it, and a cell the status after it. A dot is not allowed.
TABLE = """
               working   stopping  approval  answer    blocked     rechecking  in_review  closed
advance        working   stopping  .         .         .           working     .          .
ask_approval   approval  .         .         .         .           approval    .          .
ask_answer     answer    .         .         .         .           answer      .          .
block          blocked   .         .         .         .           blocked     .          .
resume         .         .         working   working   working     working     .          .
retry          working   stopping  .         working   rechecking  rechecking  .          .
recheck        .         .         .         .         rechecking  rechecking  .          .
adopt          working   stopping  .         .         .           rechecking  .          .
request_stop   stopping  stopping  .         .         .           stopping    .          .
end            closed    closed    closed    closed    closed      closed      .          .
end_with_pull  in_review in_review in_review in_review in_review   in_review   .          .
reopen         .         .         .         .         .           .           working    working
settle         .         .         .         .         .           .           closed     .
restore        .         .         .         .         .           .           .          in_review
"""
COLUMNS, *ROWS = (line.split() for line in TABLE.strip().splitlines())
EXPECTED = {input: dict(zip(COLUMNS, cells, strict=True)) for input, *cells in ROWS}


def short(status):
    return status.removeprefix("awaiting_")


def after(status, input):
    try:
        return short(transition(status, input))
    except IllegalTransition:
        return "."


@pytest.mark.parametrize("input", Input)
def test_an_input_moves_every_status_as_the_table_says(input):
    assert {short(status): after(status, input) for status in RunStatus} == EXPECTED[input]
