import asyncio
import json
import logging

import psycopg
import pytest
import typer

from chatbot.cli.doctor import doctor, examine
from chatbot.config import load_config
from core.errors import ConfigError
from tests.fakes.jira import FakeJira
from tests.fakes.model import pass_probe
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.postgres import free_port
from tests.support import commit, git
from tests.trackers.conftest import tracker_rig  # noqa: F401
from trackers.tracker import Query


@pytest.fixture
def world(world):
    world.model.respond = pass_probe
    return world


@pytest.fixture
def command(world, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # the command installs its own

    async def run(**options):
        with pytest.raises(typer.Exit) as ended:
            await asyncio.to_thread(doctor, world.write_config(), **options)
        return ended.value.exit_code, *capsys.readouterr()

    return run


async def failures(world, show=lambda _: None):
    findings = await examine(load_config(world.write_config()), show)
    return {each.check: each.detail for each in findings if not each.ok}


async def test_a_sound_set_up_passes_and_nothing_is_changed(world, command):
    slack = await world.add_chat(FakeSlack(socket_mode=True))
    teams = await world.add_chat(FakeTeams())
    branches = git(world.github.git.folder, "for-each-ref")
    code, output, errors = await command(as_json=True)
    assert (code, errors) == (0, ""), output
    assert {each["check"]: each["ok"] for each in json.loads(output)} == dict.fromkeys(
        ["database", "slack", "teams", "shop model", "shop isolation", "shop tracker", "shop repository"], True
    )
    assert "Triggers are off until `poll_seconds`" in output
    assert git(world.github.git.folder, "for-each-ref") == branches
    assert {exchange[0] for exchange in world.github.exchanges} == {"GET"}  # of those that were not refused
    assert (slack.socket, slack.messages, teams.activities) == (None, [], [])
    assert [seen["model"] for seen in world.model.seen if seen.results] == ["claude-sonnet-5-6", "claude-haiku-5-5"]


async def test_every_check_can_fail_with_its_fix_and_no_secret(world, command):
    await world.add_chat(FakeSlack())
    await world.add_chat(FakeTeams())
    wrong = ("ANTHROPIC_API_KEY", "GITHUB_TOKEN", "SLACK_BOT_TOKEN", "TEAMS_APP_PASSWORD")
    world.set_env(dict.fromkeys(wrong, "a-wrong-secret"))
    world.set_env({"THREADSMITH_DATABASE_URL": f"postgresql://me:a-wrong-secret@127.0.0.1:{free_port()}/db"})
    (programs := world.folder / "bin").mkdir()
    world.set_env({"PATH": str(programs)})
    code, output, errors = await command()
    assert (code, errors) == (2, "")
    failed = dict(line.removeprefix("FAILED  ").split(": ", 1) for line in output.splitlines())
    fixes = {
        "database": "THREADSMITH_DATABASE_URL",
        "slack": "SLACK_BOT_TOKEN",
        "teams": "TEAMS_APP_PASSWORD",
        "shop model": "ANTHROPIC_API_KEY",
        "shop isolation": "apt install bubblewrap",
        "shop tracker": "GITHUB_TOKEN",
        "shop repository": "GITHUB_TOKEN",
    }
    assert {check: fix for check, fix in fixes.items() if fix in failed.get(check, "")} == fixes, failed
    assert "a-wrong-secret" not in str(failed)


async def test_a_token_that_only_reads_and_a_missing_scope_are_found(world):
    (await world.add_chat(FakeSlack())).scopes.remove("files:read")
    world.github.access["bot"] = "read"
    failed = await failures(world)
    assert set(failed) == {"slack", "shop tracker", "shop repository"}
    assert "files:read" in failed["slack"]
    assert "write access" in failed["shop tracker"] and "write access" in failed["shop repository"]


async def test_each_repository_needs_to_be_there_and_to_have_checks(world):
    commit(world.folder / "notes", {"README.md": ""})
    world.project["repos"] = ["shop", "notes", "gone"]
    failed = await failures(world)
    assert set(failed) == {"shop repository 2", "shop repository 3"}
    assert "Set `verify`" in failed["shop repository 2"]
    assert "Check the address under `repos`" in failed["shop repository 3"]


@pytest.mark.parametrize("cloud", [True, False])
async def test_a_field_that_jira_requires_is_named_until_it_is_set(world, cloud):
    async with FakeJira(cloud=cloud) as jira:
        jira.required["components"] = "Component"
        tracker = {"type": "jira", "url": f"{jira.url}{jira.context}/browse/SHOP", "token": jira.token}
        world.project["tracker"] = tracker | {"email": jira.email if cloud else None}
        said = (await failures(world))["shop tracker"]
        assert "components" in said and "tracker.fields" in said
        world.project["tracker"]["fields"] = {"components": [{"name": "Cart"}]}
        assert await failures(world) == {}


async def test_probing_any_tracker_files_nothing(tracker_rig):  # noqa: F811
    tracker = tracker_rig.connect()
    await tracker.probe()
    assert await tracker.search(Query(only_open=False)) == []


async def test_the_database_is_not_migrated_and_must_allow_tables(world, postgres):
    url = postgres.new_database()
    world.set_env({"THREADSMITH_DATABASE_URL": url})
    assert await failures(world) == {}
    with psycopg.connect(url, autocommit=True) as connection:
        assert connection.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)
        connection.execute("CREATE ROLE only_reads LOGIN")
    world.set_env({"THREADSMITH_DATABASE_URL": url.replace("test@", "only_reads@")})
    assert "may not create tables" in (await failures(world))["database"]


async def test_a_silent_model_is_named_with_its_address(world, monkeypatch):
    monkeypatch.setattr("agent.models.probe.MODEL_SECONDS", 0)
    assert f"no reply in 0 s from {world.model.url}." in (await failures(world))["shop model"]


async def test_a_slow_check_holds_up_no_other(world):
    held, shown = world.model.hold("POST", "/messages"), asyncio.Queue()
    examining = asyncio.create_task(failures(world, shown.put_nowait))
    others = {(await shown.get()).check for _ in range(4)}
    held.release.set()
    assert others == {"database", "shop isolation", "shop tracker", "shop repository"}
    assert await examining == {}


async def test_each_permission_that_a_fine_grained_token_lacks_is_named(world):
    world.github.denied = {"issues=write", "pull_requests=write"}
    failed = await failures(world)
    assert "issues=write" in failed["shop tracker"] and "pull_requests=write" in failed["shop repository"]
    world.github.denied = {"statuses=read"}
    assert "statuses=read" in (await failures(world))["shop repository"]


async def test_writing_needs_a_named_project(world, command):
    with pytest.raises(ConfigError, match="--project"):
        await command(write=True)
    assert not world.github.requests
