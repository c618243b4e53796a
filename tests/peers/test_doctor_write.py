"""The real `doctor --write` command against a real Gitea. The model is scripted."""

import pytest

from tests.fakes.model import pass_probe
from tests.peers.gitea_server import gitea_server
from tests.support import git

pytestmark = pytest.mark.peers


@pytest.mark.timeout(300)
async def test_gitea_passes_and_a_token_that_only_reads_does_not(world):
    world.model.respond = pass_probe
    with gitea_server() as gitea:
        repo = f"/repos/{gitea.repo}"
        git(world.repo, "push", gitea.clone_url(), "trunk")
        gitea.api("PATCH", repo, {"default_branch": "trunk"})
        gitea.api("POST", f"{repo}/issues", {"title": "Discounts"}, user="sam")
        world.project["repos"] = [{"type": "gitea", "url": gitea.repo_url, "token": gitea.token}]

        code, output, errors = await world.command("doctor", "--write", "--project", "shop")
        print(output)
        assert (code, errors) == (0, "")
        assert gitea.token not in output
        made = gitea.api("GET", f"{repo}/issues?state=all&created_by=bot")
        assert [each["state"] for each in made] == ["closed", "closed"]
        assert {branch["name"] for branch in gitea.api("GET", f"{repo}/branches")} == {"main", "trunk"}

        world.project["repos"][0]["token"] = gitea.tokens["sam"]
        code, output, _ = await world.command("doctor")
        assert code == 2 and "FAILED  shop tracker" in output and "FAILED  shop repository" in output
