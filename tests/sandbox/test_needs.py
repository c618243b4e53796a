import os
from pathlib import Path

import pytest

from sandbox import package_mirrors, workspace, workspaces
from sandbox.dependencies import SetupFailed
from sandbox.mirror import Mirror
from sandbox.needs import Needs, Runtime, Service
from sandbox.settings import CodeSettings
from sandbox.workspaces import WorkspaceFactory
from tests.support import commit

MAVEN = """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
<mirrors><mirror><id>acme</id><mirrorOf>*</mirrorOf><url>https://mirror.example/maven</url></mirror></mirrors>
<servers><server><id>acme</id><username>ci</username><password>${env.PASS}</password></server>
<server><id>releases</id><username>me</username><password>publish-maven</password></server></servers></settings>"""
HOST_FILES = {
    ".netrc": "machine mirror.example login ci password read-netrc\ndefault login me password publish-anything\n",
    ".npmrc": "registry=https://mirror.example/npm/\n//mirror.example/npm/:_authToken=read-npm-token\n"
    "//public.example/:_authToken=publish-npm\n",
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "acme"\n[registries.acme]\nindex = "sparse+https://mirror.example/c/"',
    ".cargo/credentials.toml": '[registry]\ntoken = "publish-cargo"\n[registries.acme]\ntoken = "read-cargo-token"',
    ".m2/settings.xml": MAVEN,
}


@pytest.fixture
def run(tmp_path):
    commit(tmp_path / "repo", {"a": ""})

    async def output(command, needs, setup=None, **settings):
        mirror = Mirror(str(tmp_path / "repo"), tmp_path)
        factory = WorkspaceFactory(mirror, CodeSettings(**settings), tmp_path)
        source = await mirror.latest()
        async with factory.fresh(source, await factory.dependencies(source, setup, needs)) as made:
            return (await made.run_check(command))[0].output

    return output


@pytest.fixture
def mirrors(tmp_path, monkeypatch):
    for path, text in HOST_FILES.items():
        (tmp_path / "host" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "host" / path).write_text(text)
    os.chmod(tmp_path / "host/.netrc", 0o600)  # noqa: PTH101
    npm = f'{{"registry": "https://mirror.example/npm/", "userconfig": "{tmp_path}/host/.npmrc"}}'
    with monkeypatch.context() as patched:
        patched.setattr(os, "environ", {"HOME": str(tmp_path / "host"), "PASS": "read-maven-word"})
        patched.setattr(package_mirrors, "pip_settings", lambda: "global.index-url='https://mirror.example/simple'")
        patched.setattr(package_mirrors, "npm_settings", lambda: npm)
        patched.setattr(package_mirrors, "ask", lambda tool, *_, **__: {"go": "https://other.example/go"}.get(tool, ""))
        return package_mirrors.host_mirrors.__wrapped__()


def test_each_tools_mirror_is_passed_on_with_its_own_login_and_no_other(mirrors):
    assert (
        mirrors.env["PIP_INDEX_URL"] == mirrors.env["UV_DEFAULT_INDEX"] == "https://ci:read-netrc@mirror.example/simple"
    )
    assert mirrors.env["GOPROXY"] == "https://other.example/go"
    assert {"read-npm-token", "read-cargo-token", "read-maven-word"} <= set(mirrors.env.values())
    assert set(mirrors.files) == {".npmrc-mirror", ".cargo/config.toml", ".m2/settings.xml"}
    assert "publish" not in str([mirrors.env, mirrors.files]) and "read-" not in str(mirrors.files)


async def test_a_mirrors_login_reaches_setup_and_neither_the_cache_nor_a_check(run, mirrors, monkeypatch):
    for module in (workspace, workspaces):
        monkeypatch.setattr(module, "host_mirrors", lambda: mirrors)
    setup = "env | grep -q read-npm-token; env > ~/saved"
    seen = await run("env; cat ~/saved", Needs(), setup, sandbox={"setup_network": "open"})
    assert "mirror.example" in seen and "read-" not in seen


async def test_the_repositorys_variables_are_set_inside_the_sandbox_only_and_the_config_wins(run):
    needs = Needs(env={"OURS": "it's $x", "BOTH": "recipe"})
    seen = await run(r"""echo "$OURS $BOTH"; tr '\0' '\n' </proc/1/environ""", needs, env={"BOTH": "config"})
    assert seen.startswith("it's $x config\n") and "BOTH=config" in seen and "OURS=" not in seen


@pytest.mark.skipif(not Path("/usr/lib/postgresql").exists(), reason="needs PostgreSQL's server programs")
async def test_postgresql_starts_for_a_check_with_the_named_user_and_database(run):
    needs = Needs(services=(Service(name="postgres", port=5433, user="shop", database="orders"),))
    seen = await run("psql postgres://shop:any@localhost:5433/orders -Atc 'select current_database()'", needs)
    assert seen.strip() == "orders"


async def test_a_runtime_that_cannot_be_installed_names_who_asked_and_the_fix(run, tmp_path):
    needs = Needs(runtimes=(Runtime(name="python", version="9.9.*", origin=".python-version"),))
    with pytest.raises(SetupFailed, match=r"(?s)\.python-version asks for python 9\.9.*under `runtimes`"):
        await run("true", needs, sandbox={"conda_channel": (tmp_path / "empty").as_uri()})


async def test_a_linter_that_cannot_be_installed_leaves_the_other_checks_running(run, tmp_path):
    needs = Needs(runtimes=(Runtime(name="golangci-lint", version="0.0.*"),))
    assert await run("echo ran", needs, sandbox={"conda_channel": (tmp_path / "empty").as_uri()}) == "ran\n"
