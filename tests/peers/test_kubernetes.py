"""The deployment files, judged by the programs that will read them. All are on conda-forge; put them on the PATH."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from secrets import token_hex

import pytest
import yaml

from tests.fakes.github import app_keys
from tests.postgres import free_port
from tests.support import ROOT, eventually

pytestmark = pytest.mark.peers


def needs(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")


def run(*command, stdin=None, cwd=ROOT):
    return subprocess.run(command, input=stdin, cwd=cwd, capture_output=True, text=True)


@pytest.fixture
async def kubectl(tmp_path):
    """Talks to an API server of its own, with no nodes."""
    needs("etcd", "kube-apiserver", "kubectl")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    (tmp_path / "key").write_text(app_keys()[0])
    (tmp_path / "tokens").write_text(f"{(token := token_hex())},admin,1,system:masters\n")
    (tmp_path / "kubeconfig").touch()
    servers = (
        f"etcd --data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peer}",
        f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
        f"--secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens "
        "--service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test "
        "--service-cluster-ip-range=10.0.0.0/24",
    )
    options = (
        f"--kubeconfig=kubeconfig --cache-dir=cache --server=https://127.0.0.1:{port} --token={token} "
        "--certificate-authority=certs/apiserver.crt"
    )

    def call(words, *objects):
        return run("kubectl", *options.split(), *words.split(), stdin=yaml.safe_dump_all(objects), cwd=tmp_path)

    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "log").open("w"))
        for server in servers:
            process = stack.enter_context(subprocess.Popen(server.split(), cwd=tmp_path, stdout=log, stderr=log))  # noqa: ASYNC220
            stack.callback(process.kill)
        await eventually(lambda: call("get --raw /readyz").stdout == "ok", 120)
        yield call


@pytest.mark.parametrize("deployment", ["threadsmith", "threadsmith-runs"])
def test_an_api_server_accepts_every_object_and_the_pod(kubectl, tmp_path, deployment):
    folder = shutil.copytree(ROOT / "manifests/kubernetes", tmp_path / "kubernetes")
    (folder / ".env").write_text("THREADSMITH_DATABASE_URL=postgresql://threadsmith@db/threadsmith\n")
    built = kubectl("kustomize kubernetes")
    assert (built.returncode, built.stderr) == (0, "")
    everything = list(yaml.safe_load_all(built.stdout))
    objects = {each["kind"]: each for each in everything}
    deployments = {each["metadata"]["name"]: each for each in everything if each["kind"] == "Deployment"}
    assert kubectl("apply -f -", objects["Namespace"]).returncode == 0
    assert kubectl("create serviceaccount default -n threadsmith").returncode == 0

    template = deployments[deployment]["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one", "namespace": "threadsmith"}}
    pod["spec"] = template["spec"]
    dry_run = "apply --dry-run=server --validate=strict -f -"
    accepted = kubectl(dry_run, *everything, pod)
    assert (accepted.returncode, accepted.stderr) == (0, "")

    # A server drops the fields of a feature that it lacks, without a word.
    kept = json.loads(kubectl(f"{dry_run} -o json", pod).stdout)["spec"]
    assert (kept["hostUsers"], kept["containers"][0]["securityContext"]["procMount"]) == (False, "Unmasked")
    assert kept["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"]["name"] == objects["Secret"]["metadata"]["name"]
    assert "hostUsers" in kubectl(dry_run, pod | {"spec": pod["spec"] | {"hostUsers": True}}).stderr

    kubectl("label --overwrite namespace threadsmith pod-security.kubernetes.io/enforce=baseline")
    assert "violates PodSecurity" in kubectl(dry_run, pod).stderr


def test_compose_reads_its_file_and_wants_a_password(tmp_path):
    needs("docker-compose")
    (tmp_path / "manifests").mkdir()
    shutil.copy(ROOT / "manifests/compose.yaml", tmp_path / "manifests")
    command = ("docker-compose", "--env-file", ".env", "-f", "manifests/compose.yaml", "config", "--format", "json")
    (tmp_path / ".env").write_text("GITHUB_TOKEN=a-token\n")
    assert "POSTGRES_PASSWORD is missing a value" in run(*command, cwd=tmp_path).stderr

    (tmp_path / ".env").write_text("GITHUB_TOKEN=a-token\nSLACK_BOT_TOKEN=for-chat\nPOSTGRES_PASSWORD=abc123\n")
    done = run(*command, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    for service, chat_token in {"threadsmith": "for-chat", "runs": ""}.items():
        environment = json.loads(done.stdout)["services"][service]["environment"]
        assert environment["THREADSMITH_DATABASE_URL"] == "postgresql://threadsmith:abc123@postgres/threadsmith"
        assert environment["GITHUB_TOKEN"] == "a-token"
        assert environment["SLACK_BOT_TOKEN"] == chat_token


def test_actionlint_accepts_the_workflow():
    needs("actionlint")
    done = run("actionlint", ".github/workflows/test.yml")
    assert (done.returncode, done.stdout) == (0, "")
