"""A plan that changes CI files, on the tracker."""

from tests.triggers.conftest import WORDS
from tests.world import plan


async def test_a_writer_approves_a_change_to_ci_files_and_nobody_else_does(desk):
    desk.world.cast.planner.append(plan("cart.py", "test_cart.py", "+.gitlab-ci.yml"))
    await desk.serve()
    id = await desk.start(WORDS)

    await desk.say(id, "approve", by=desk.rig.stranger)
    assert await desk.waits() == [(id, "approval")]

    await desk.say(id, "approve")
    assert (await desk.state()).is_approved
