from pipelines.specs.phase_spec import spec_in
from tests.fakes.model import call
from tests.world import SPEC
from trackers.tracker import Query


async def test_a_spec_that_quotes_a_token_is_filed_masked_and_can_still_be_read(team, world):
    team.script += [call("propose_phase", spec=SPEC | {"goal": f"ghp_{'Made0Up0' * 5} is in the log."})]
    await team.say("draft it")
    await team.say("approve")

    (ticket,) = await world.app.project.tracker.search(Query())
    assert spec_in(ticket.body).goal == "[redacted] is in the log."
    assert "Made0Up0" not in f"{ticket} {team.posts}"
