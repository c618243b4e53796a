import pytest

from agent.models.model import Usage
from agent.prices import highest_rates, price
from agent.settings import AgentSettings

LOCAL = "http://127.0.0.1:8080"
SOME = Usage(input=1000, output=1000)


def test_each_kind_of_token_has_its_rate():
    usage = Usage(input=1000, cache_read=20_000, cache_write=3000, output=400)
    expected = (1000 * 2 + 20_000 * 0.1 + 3000 * 2.5 + 400 * 10) / 1e6
    assert price(AgentSettings(), "claude-sonnet-5-6", usage) == pytest.approx(expected)
    assert price(AgentSettings(), "claude-sonnet-5-6", Usage()) == 0


def test_cached_tokens_count_toward_the_long_prompt_rate():
    usage = Usage(input=1000, cache_read=100_000)
    assert price(AgentSettings(), "claude-haiku-5-5", usage) == pytest.approx((1000 * 0.5 + 100_000 * 0.05) / 1e6)


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-haiku-4-5-20251001"])
def test_claude_behind_a_gateway_has_its_list_price(model):
    assert price(AgentSettings(base_url=LOCAL), model, SOME) == pytest.approx(0.006)


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize("model", ["gpt-oss-20b", "gpt-4o", "deepseek-chat", "claude-haiku-4-5-distill-q4", "mine"])
def test_a_local_model_has_no_price_whatever_it_is_called(provider, model, monkeypatch):
    assert price(AgentSettings(provider=provider, base_url=LOCAL), model, SOME) is None
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", LOCAL)
    assert price(AgentSettings(provider=provider), model, Usage()) is None


def test_the_address_decides_whose_list_counts():
    assert price(AgentSettings(provider="openai"), "gpt-4o", SOME) == pytest.approx(0.0125)
    assert price(AgentSettings(provider="openai"), "deepseek-chat", SOME) is None
    assert price(AgentSettings(provider="openai", base_url="https://api.deepseek.com/v1"), "deepseek-chat", SOME) > 0
    assert price(AgentSettings(), "claude-not-listed-yet", SOME) is None


def test_a_configured_price_wins_and_may_be_zero():
    settings = AgentSettings(prices={"claude-sonnet-5-6": {"input": 1, "output": 3}, "mine": {"input": 0, "output": 0}})
    assert price(settings, "claude-sonnet-5-6", Usage(input=500, cache_read=500, output=1000)) == pytest.approx(0.004)
    assert price(settings, "mine", SOME) == 0


def test_a_configured_price_may_have_cache_rates():
    settings = AgentSettings(prices={"mine": {"input": 2, "output": 3, "cache_read": 0.1, "cache_write": 4}})
    assert price(settings, "mine", Usage(cache_read=10_000, cache_write=1000)) == pytest.approx(0.005)
    assert highest_rates(settings, "mine", 1000) == pytest.approx((4e-6, 3e-6))


@pytest.mark.parametrize(
    ("given", "model"),
    [
        ({"provider": "bedrock"}, "eu.anthropic.claude-sonnet-5-6"),
        ({"provider": "bedrock"}, "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-6"),
        ({"provider": "openai"}, "us.anthropic.claude-sonnet-5-6"),
        ({"provider": "vertex", "region": "europe-west1"}, "claude-sonnet-5-6"),
    ],
)
def test_a_clouds_regional_price_holds_through_a_gateway(given, model):
    assert price(AgentSettings(base_url=LOCAL, **given), model, SOME) == pytest.approx(0.0132)
