"""What the deployment files must agree on with the product. tests/peers has their real readers' verdicts."""

import json
import re
import tomllib

import aiohttp
import pytest
import yaml

from chatbot.config import load_config
from chatbot.platforms import PLATFORMS
from chatbot.server import DRAIN_SECONDS
from tests.support import ROOT

DOCKERFILE = (ROOT / "manifests/Dockerfile").read_text()
COMMAND = json.loads(re.search(r"(?m)^CMD (.*)", DOCKERFILE)[1])
each_role = pytest.mark.parametrize("role", ["chat", "runs"])


def manifest(name):
    return yaml.safe_load((ROOT / "manifests" / name).read_text())


def service(role):
    return manifest("compose.yaml")["services"][{"chat": "threadsmith", "runs": "runs"}[role]]


def template(role):
    file = {"chat": "deployment.yaml", "runs": "runs-deployment.yaml"}[role]
    return manifest(f"kubernetes/{file}")["spec"]["template"]


def container(role):
    (only,) = template(role)["spec"]["containers"]
    return only


@each_role
def test_each_server_runs_the_images_command_in_its_role(role):
    assert service(role)["command"] == container(role)["args"] == ["serve", "--only", role, *COMMAND[1:]]


def test_no_chat_token_reaches_a_runs_server():
    blank = {name: "" for names in PLATFORMS.values() for name in names}
    in_the_pod = {each["name"]: each.get("value") for each in container("runs")["env"]}
    assert blank.items() <= service("runs")["environment"].items()
    assert blank.items() <= in_the_pod.items()


def test_requests_go_only_to_chat_servers():
    selector = manifest("kubernetes/service.yaml")["spec"]["selector"].items()
    assert selector <= template("chat")["metadata"]["labels"].items()
    assert not selector <= template("runs")["metadata"]["labels"].items()
    assert "ports" not in service("runs")


def test_the_image_is_built_from_every_package_and_no_secret():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert rules[0] == "*"
    assert {f"!{package}" for package in wheel["packages"]} <= set(rules)
    assert rules.index("**/.env*") > max(at for at, rule in enumerate(rules) if rule.startswith("!"))


@each_role
def test_the_pod_runs_as_the_images_user_with_no_capability(role):
    pod = template(role)["spec"]
    assert int(re.findall(r"(?m)^USER (\d+)", DOCKERFILE)[-1]) == pod["securityContext"]["runAsUser"] != 0
    assert container(role)["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert service(role)["cap_drop"] == ["ALL"]
    assert "privileged" not in {*container(role)["securityContext"], *service(role)}


@each_role
def test_the_config_is_mounted_where_the_image_reads_it(role):
    path = COMMAND[-1]
    assert service(role)["configs"][0]["target"] == path
    assert path in [f"{mount['mountPath']}/threadsmith.yml" for mount in container(role)["volumeMounts"]]


@each_role
def test_a_stop_leaves_time_to_drain(role):
    waited = container("chat")["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert template(role)["spec"]["terminationGracePeriodSeconds"] - waited >= DRAIN_SECONDS + 10
    assert int(service(role)["stop_grace_period"].removesuffix("s")) >= DRAIN_SECONDS + 10


def test_the_pods_limits_hold_what_its_config_allows():
    config = load_config(ROOT / "manifests/kubernetes/threadsmith.yml")
    limits = {name: int(size.removesuffix("Gi")) for name, size in container("runs")["resources"]["limits"].items()}
    assert limits["memory"] * 1024 > config.max_runs * config.sole.sandbox.memory_mb
    assert limits["ephemeral-storage"] > config.max_disk_gb


async def test_the_server_answers_every_probe_with_no_token(world):
    world.project["webhook_secret"] = "a-webhook-secret"
    await world.serve()
    async with aiohttp.ClientSession(world.url) as session:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            async with session.get(container("chat")[probe]["httpGet"]["path"]) as answer:
                assert answer.status == 200
