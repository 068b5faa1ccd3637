"""`make image`, and both images at work, each as its own user and with its own entry point."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import dns.exception
import dns.message
import dns.query
import pytest

from fancydns.loading.yamlfile import read_documents
from tests.lab.kube import Cluster
from tests.lab.netns import Netns
from tests.lab.objects import document
from tests.lab.pods import Volume
from tests.lab.programs import ROOT, require, require_root
from tests.lab.resolver import values
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.xdist_group("image")

USER = 10053
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def base_files():
    """Debian with Python, built once and kept under build/, so that no image registry is needed."""
    tar = ROOT / "build/image/base.tar"
    if not tar.exists():
        tar.parent.mkdir(parents=True, exist_ok=True)
        draft = tar.with_name("base-draft.tar")
        options = [
            "--quiet",
            "--variant=minbase",
            "--include=ca-certificates,python3,python3-pip,python3-venv",
        ]
        subprocess.run([require("mmdebstrap"), *options, "bookworm", draft], check=True)
        draft.rename(tar)
    return tar


class Images:
    def __init__(self, directory):
        self.command = [require("buildah"), "--storage-driver=vfs", f"--root={directory}/storage"]
        self.command.append(f"--runroot={directory}/run")

    def buildah(self, *args):
        return subprocess.run(
            [*self.command, *args], stdout=subprocess.PIPE, text=True, check=True
        ).stdout.strip()

    def build(self):
        base = self.buildah("from", "scratch")
        self.buildah("add", base, base_files(), "/")
        self.buildah("commit", "--quiet", "--rm", base, "localhost/base")
        # pip trusts what this machine trusts.
        options = f"--isolation=chroot --pull-never --volume={CERTIFICATES}:{CERTIFICATES}:ro"
        settings = [f"BUILDER={' '.join(self.command)}", "BASE=localhost/base", "TAG=test", f"ARGS={options}"]
        subprocess.run(["make", "-C", ROOT, "image", *settings], check=True)

    @contextmanager
    def running(self, tag, netns, volumes, variables=()):
        """With a read-only root, no capability and no arguments. Gives the container's root directory."""
        image = f"localhost/fancy-dns:{tag}"
        settings = json.loads(self.buildah("inspect", "--type=image", image))["OCIv1"]["config"]
        root = Path(self.buildah("mount", self.buildah("from", "--pull-never", image)))
        user, group = settings["User"].split(":")
        command = [*netns.prefix, require("bwrap"), "--die-with-parent", "--unshare-pid", "--as-pid-1"]
        command += [
            "--bind",
            root,
            "/",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--perms",
            "1777",
            "--tmpfs",
            "/tmp",
        ]
        for target, (source, option) in volumes.items():
            command += [option, source or root / target.lstrip("/"), target]
        command += ["--remount-ro", "/", "--cap-add", "ALL", "env", "-i", *settings["Env"], *variables]
        command += ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
        command += [
            "--bounding-set=-all",
            "--inh-caps=-all",
            *settings["Entrypoint"],
            *settings.get("Cmd", ()),
        ]
        with subprocess.Popen(command) as sandbox:
            try:
                yield root
                (program,) = Path(f"/proc/{sandbox.pid}/task/{sandbox.pid}/children").read_text().split()
                status = Path(f"/proc/{program}/status").read_text()
                assert f"Uid:\t{USER}\t{USER}" in status and "CapEff:\t0000000000000000" in status
                os.kill(int(program), signal.SIGTERM)
                assert sandbox.wait(30) == 0
            finally:
                # A change of user clears the signal that --die-with-parent asks for.
                if sandbox.poll() is None:
                    for program in (
                        Path(f"/proc/{sandbox.pid}/task/{sandbox.pid}/children").read_text().split()
                    ):
                        os.kill(int(program), signal.SIGKILL)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    require_root()
    directory = tmp_path_factory.mktemp("images")
    # The vfs driver copies the whole tree at each step, which takes minutes on a disk.
    subprocess.run(["mount", "--types=tmpfs", "--options=size=8g", "tmpfs", directory], check=True)
    try:
        images = Images(directory)
        images.build()
        yield images
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def wait_for_answer(netns, port, name, address):
    def answered():
        with netns.entered():
            query = dns.message.make_query(name, "A")
            return all(
                values(send(query, "127.0.0.1", 1, port)) == [address]
                for send in (dns.query.udp, dns.query.tcp)
            )

    wait_for(answered, name, timeout=60, ignore=(dns.exception.Timeout, OSError))


def test_the_nameserver_runs_as_tailscales_operator_starts_it(images, tmp_path):
    records = Volume(tmp_path / "dnsrecords")
    records.write({})  # the operator's ConfigMap starts with no data
    with (
        Netns() as netns,
        images.running("test-nameserver", netns, {"/config": (records.directory, "--ro-bind")}),
    ):
        for address in ("10.20.0.7", "10.20.0.8"):
            content = {"version": "v1alpha1", "ip4": {"web.tail1.ts.net": [address]}}
            records.write({"records.json": json.dumps(content)})
            wait_for_answer(netns, 1053, "web.tail1.ts.net", address)


def test_the_resolver_is_a_backup_with_the_compose_files_settings(images, tmp_path):
    (compose,) = read_documents(ROOT / "deploy/compose/compose.yaml")
    service = compose["services"]["resolver"]
    config = shutil.copytree(ROOT / "deploy/compose", tmp_path / "compose")
    given = {"FANCYDNS_API_KEY": "a-key", "FANCYDNS_UPSTREAM": "127.0.0.1:5353"}
    variables = [f"{name}={given.get(name, '')}" for name in service["environment"]]
    volumes = {"/etc/fancy-dns": (config, "--ro-bind"), "/var/lib/fancy-dns": (None, "--bind")}
    assert [volume.split(":")[1] for volume in service["volumes"]] == list(volumes)

    with Netns() as netns, Cluster(tmp_path / "cluster", netns=netns.name) as cluster:
        for name, value in service["sysctls"].items():
            netns.run("sh", "-c", f"echo {value} >/proc/sys/{name.replace('.', '/')}")
        cluster.install_crds()
        space = cluster.namespace("dns")
        space.apply(document("AddressOverride", "nas", names=["nas.test"], addresses=["192.168.1.10"]))
        os.chown(space.kubeconfig(path=config / "kubeconfig"), USER, USER)
        with images.running("test", netns, volumes, variables) as root:
            wait_for_answer(netns, 53, "nas.test", "192.168.1.10")
            netns.run("chroot", root, *service["healthcheck"]["test"][1:])

    assert (root / "var/lib/fancy-dns/kube-snapshot.json").stat().st_uid == USER
    modules = [*(root / "opt/fancy-dns/lib").rglob("*.py")]
    assert modules and all(any(path.parent.glob(f"__pycache__/{path.stem}.*.pyc")) for path in modules)
