"""Workspaces show the cached dependencies through overlays, or else get a copy."""

import pytest

from sandbox import layers
from tests.sandbox.test_workspaces import Project, output

SETUP = "mkdir -p lib/node_modules/a dist; echo real | tee lib/node_modules/a/i.js dist/built ~/tool"


@pytest.fixture
async def project(tmp_path):
    project = Project(tmp_path)
    await project.start()
    if not await layers.are_supported(project.workspace_factory.isolation, tmp_path):
        pytest.skip("needs bubblewrap 0.11 or later, and a kernel that mounts overlays in user namespaces")
    return project


@pytest.mark.parametrize("has_overlays", [True, False])
async def test_what_a_workspace_does_to_its_dependencies_stays_there(project, monkeypatch, has_overlays):
    async def answer(*_):
        return has_overlays

    monkeypatch.setattr(layers, "are_supported", answer)
    workspace = await project.open({}, SETUP)
    copies = [workspace.checkout.path / "lib/node_modules/a/i.js", workspace.checkout.home / "tool"]
    assert [file.exists() for file in copies] == [not has_overlays] * 2

    await output(workspace, "echo patched >> lib/node_modules/a/i.js; rm -r dist ~/tool")

    assert await output(workspace, "cat lib/node_modules/a/i.js; ls ~") == "real\npatched\n"
    assert (await workspace.snapshot()).commit == project.base.commit
    async with project.workspace_factory.fresh(project.base, project.dependencies) as fresh:
        assert await output(fresh, "cat lib/node_modules/a/i.js dist/built ~/tool") == "real\n" * 3


async def test_no_overlay_is_mounted_through_a_link_that_a_command_made(project, tmp_path):
    (tmp_path / "outside").mkdir()
    workspace = await project.open({}, SETUP)
    await output(workspace, f"mv lib moved; ln -s {tmp_path}/outside lib")

    assert await output(workspace, "ls moved/node_modules") == ""
    assert list((tmp_path / "outside").iterdir()) == []
