"""Claude on Bedrock, Vertex and Foundry. Every sign-in is pointed at the fake, or switched off."""

import json
import os
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from agent.models.endpoint import address
from agent.models.providers import model_for
from agent.settings import AgentSettings
from chatbot.environment import read_env
from core.errors import ConfigError, NotFound, Refused
from tests.agent.asking import ask, ask_once
from tests.fakes.model import say
from tests.fakes.model_providers import AWS_KEY, PROJECT, FakeProviders


@pytest.fixture
async def fake(monkeypatch, tmp_path):
    async with FakeProviders() as fake:
        fake.respond = lambda _: say("Hi")
        only_here = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": tmp_path / "aws",
            "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "aws-keys",
            "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "google.json",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": f"{fake.url}/token",
            "IDENTITY_HEADER": "fake",
        }
        for name, value in only_here.items():
            monkeypatch.setenv(name, str(value))
        yield fake


async def test_bedrock_requests_are_signed_for_the_region_of_the_profile(fake, tmp_path):
    (tmp_path / "aws").write_text("[default]\nregion = eu-west-1\n")
    settings = fake.settings(provider="bedrock", api_key=None, region=None)
    with pytest.raises(Refused, match="Check the AWS sign-in"):
        await ask_once(settings)
    (tmp_path / "aws-keys").write_text(
        "[default]\naws_access_key_id = {}\naws_secret_access_key = {}\n".format(*AWS_KEY)
    )
    assert (await ask_once(settings)).entry.text == "Hi"
    assert fake.headers[0]["Authorization"].startswith("AWS4-HMAC-SHA256 ")


async def test_vertex_takes_its_project_from_the_sign_in_and_renews_its_token(fake, tmp_path):
    model = model_for(fake.settings(provider="vertex", api_key=None))
    with pytest.raises(Refused, match="gcloud auth application-default login"):
        await ask(model)
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": PROJECT, "client_email": "bot@example.com"}
    account |= {"private_key": key.decode(), "token_uri": f"{fake.url}/token"}
    (tmp_path / "google.json").write_text(json.dumps(account))
    fake.token_seconds = 1
    await ask(model)
    await ask(model)
    await model.close()
    assert [headers["Authorization"] for headers in fake.headers] == [f"Bearer {token}" for token in fake.tokens]


async def test_foundry_signs_in_with_entra_unless_it_has_a_key(fake, monkeypatch):
    settings = fake.settings(provider="foundry", api_key=None, base_url=f"{fake.url}/anthropic/v1/messages")
    fake.fail("GET", "/token", 400)
    with pytest.raises(Refused, match="az login"):
        await ask_once(settings)
    await ask_once(settings)
    monkeypatch.setenv("ANTHROPIC_FOUNDRY_API_KEY", fake.key)
    await ask_once(settings)
    assert [headers.get("Authorization") for headers in fake.headers] == [f"Bearer {fake.tokens[0]}", None]


@pytest.mark.parametrize("provider", ["bedrock", "vertex", "foundry"])
async def test_what_is_meant_for_anthropic_goes_to_no_cloud(fake, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", PROJECT)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-anthropic")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "for-anthropic")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: for-anthropic\nAuthorization: Bearer for-anthropic")
    await ask_once(fake.settings(provider=provider))
    assert "for-anthropic" not in str(fake.headers)


async def test_an_id_that_bedrock_does_not_serve_names_the_setting(fake):
    with pytest.raises(NotFound, match=r"Check agent\.model"):
        await ask_once(fake.settings(provider="bedrock", model="claude-sonnet-5-6"))


async def test_a_missing_extra_is_named(fake, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ConfigError, match=r"\[bedrock\]"):
        await ask_once(fake.settings(provider="bedrock"))


@pytest.mark.parametrize("region", ["global", "us", "europe-west1"])
async def test_addresses_agree_with_the_sdk(region):
    from anthropic import AsyncAnthropicVertex

    async with AsyncAnthropicVertex(region=region) as client:
        assert f"{address(AgentSettings(provider='vertex', region=region))}/" == client.base_url


@pytest.mark.parametrize(("provider", "setting"), [("bedrock", "agent.region"), ("foundry", "agent.base_url")])
def test_a_cloud_with_no_address_names_the_setting(fake, provider, setting):
    with pytest.raises(ConfigError, match=setting):
        model_for(AgentSettings(provider=provider))


def test_a_deployment_whose_name_hides_its_model_needs_a_price(fake):
    with pytest.raises(ConfigError, match=r"our-coder on foundry.*agent\.prices"):
        model_for(fake.settings(provider="foundry", model="our-coder"))
    assert model_for(
        fake.settings(provider="foundry", model="our-coder", prices={"our-coder": {"input": 2, "output": 9}})
    )


def test_an_env_file_cannot_redirect_the_machines_sign_in(tmp_path):
    (tmp_path / ".env").write_text("ANTHROPIC_VERTEX_BASE_URL=http://other.test\nANTHROPIC_FOUNDRY_RESOURCE=other")
    read_env(tmp_path / ".env")
    assert not os.environ.keys() & {"ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE"}
