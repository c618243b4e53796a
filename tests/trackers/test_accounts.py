"""The account that a token's commits are credited to, and a pull request's link to its ticket."""

import pytest

from tests.trackers.rigs import azure_devops, gitea
from trackers.code_host import PullDraft


async def test_the_tokens_account_has_an_address(code_host_rig):
    host = code_host_rig.host
    account = await host.account()
    if host.type == "local":
        assert account is None
        return
    expected = "325+bot@users.noreply.127.0.0.1" if host.type == "github" else "bot@example.com"
    assert (account.name.lower(), account.email) == ("bot", expected)


async def test_an_address_that_is_hidden_on_gitea_stays_hidden(tmp_path):
    async with gitea.code_host_rig(tmp_path) as rig:
        rig.fake.hides_email = True
        assert (await rig.host.account()).email == "bot@noreply.127.0.0.1"


@pytest.mark.parametrize(("organisation", "linked"), [("acme", ["12"]), ("other", [])])
async def test_azure_links_a_work_item_of_its_own_organisation(tmp_path, organisation, linked):
    async with azure_devops.code_host_rig(tmp_path) as rig:
        await rig.push("fix/12")
        url = f"{rig.fake.url}/{organisation}/Web%20Shop/_workitems/edit/12"
        await rig.host.open(PullDraft("fix/12", "main", "Title", "Body", ticket_url=url))
        assert rig.fake.pulls[1]["_work_items"] == linked
