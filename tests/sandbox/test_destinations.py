"""Which addresses are public, and which registries the host uses. Nothing here makes a connection."""

from ipaddress import ip_address

import pytest
from pydantic import ValidationError

from sandbox.destinations import Destination, is_public
from sandbox.isolation import registries
from sandbox.isolation.registries import host_registries, named_in
from sandbox.settings import SandboxSettings

NOT_PUBLIC = """
    0.0.0.0 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16
    192.0.0.192 198.18.0.2 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 fec0::1 ff0e::1 ::ffff:127.0.0.1
    ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_loopback_link_local_and_private_addresses_are_not_public_however_written(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_addresses_on_the_internet_are_public(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("Git.corp.test", True),
        ("*.corp.test", True),
        ("corp.test", False),
        ("10.1.0.0/16:81", True),
        ("10.1.2.4", False),
    ],
)
def test_an_entry_covers_its_name_domain_or_range(entry, covered):
    assert Destination.parse(entry).covers("git.corp.test", ip_address("10.1.2.3")) is covered


@pytest.mark.parametrize("entry", ["", "*", "https://a.test", "a.test:0", "a.test:70000", "10.0.0.1/8", "1.2.3", "a b"])
def test_an_entry_that_is_no_host_is_refused_with_examples(entry):
    with pytest.raises(ValidationError, match="localhost:3141"):
        SandboxSettings(setup_hosts=[entry])


def test_variables_name_registries_and_proxies_but_no_other_service():
    env = {
        "UV_INDEX": "corp=https://me:pass,word@a.test/simple http://b.test:81",
        "HTTPS_PROXY": "c.test:3128",
        "NO_PROXY": "d.test",
        "API_URL": "http://e.test",
    }
    assert set(map(str, named_in(env))) == {"a.test:443", "b.test:81", "c.test:3128"}


def test_registries_come_from_the_tools_and_their_settings(tmp_path, monkeypatch):
    files = {
        "bin/pip3": "echo \"global.extra-index-url='http://pip.test:3141/simple'\"",
        "bin/npm": """echo '"@corp:registry": "https://npm.test/",'; echo '"init-author-url": "http://no.test"'""",
        "bin/go": "echo 'https://go.test|direct'; echo sums.test",
        ".config/uv/uv.toml": '[[index]]\nurl = "https://uv.test/simple"',
        ".cargo/config.toml": '# http://no.test\n[source.corp]\nregistry = "sparse+https://cargo.test/"',
        ".m2/settings.xml": '<s xmlns="http://no.test"><url>http://maven.test:8081/</url><url>http://0.0.0.0/</url></s>',
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{content}" if name.startswith("bin") else content)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "missing"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("CARGO_HOME", raising=False)
    for name in ("pip_settings", "npm_settings"):  # an earlier test may have cached the real tools' answers
        monkeypatch.setattr(registries, name, getattr(registries, name).__wrapped__)
    at_443 = {f"{tool}.test:443" for tool in ("npm", "go", "sums", "uv", "cargo")}
    assert set(map(str, host_registries.__wrapped__())) == {"pip.test:3141", "maven.test:8081", *at_443}
