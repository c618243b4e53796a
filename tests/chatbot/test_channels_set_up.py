"""How the operator is led to give a project its `channels`."""

import io

import pytest

from chatbot.cli.doctor import examine
from chatbot.cli.init import init
from chatbot.config import load_config
from core.errors import ConfigError
from tests.fakes.model import pass_probe
from tests.fakes.slack import FakeSlack
from tests.support import commit
from tests.world import SHOP


@pytest.fixture
def repo(tmp_path, monkeypatch):
    commit(tmp_path / "shop", SHOP)
    monkeypatch.chdir(tmp_path / "shop")


@pytest.mark.parametrize(
    ("given", "id"),
    [
        ("C0123456", "C0123456"),
        ("https://acme.slack.com/archives/C0123456", "C0123456"),
        ("https://teams.microsoft.com/l/channel/19%3Aab-c%40thread.tacv2/General?groupId=1", "19:ab-c@thread.tacv2"),
        ("all", "all"),
    ],
)
def test_init_takes_a_channel_by_link_or_id(repo, given, id):
    init(channel=given)
    assert load_config(None).sole.channels == [id]


def test_at_a_terminal_init_asks_until_the_answer_is_a_channel(repo, monkeypatch):
    keyboard = io.StringIO("#design\nC0123456\nn\n")
    keyboard.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keyboard)
    init()
    assert load_config(None).sole.channels == ["C0123456"]


def test_init_with_nobody_to_ask_opens_no_channel_and_says_so(repo, capsys):
    init()
    assert load_config(None).sole.channels == []
    assert "open in no channel" in capsys.readouterr().out


def test_a_name_in_place_of_a_channels_id_is_an_error(tmp_path):
    (path := tmp_path / "threadsmith.yml").write_text("projects: {shop: {repos: [shop], channels: ['#design']}}")
    with pytest.raises(ConfigError, match="not #names"):
        load_config(path)


@pytest.mark.parametrize(("channels", "failed"), [(None, ["shop channels"]), ([], [])])
async def test_doctor_points_out_a_project_without_channels_unless_that_is_meant(world, channels, failed):
    world.model.respond = pass_probe
    await world.add_chat(FakeSlack())
    world.project["channels"] = channels
    findings = await examine(load_config(world.write_config()), lambda _: None)
    assert [each.check for each in findings if not each.ok] == failed
