"""`--cluster` against a real sshd on 127.0.0.1, which keeps whatever it is sent."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from typing import ClassVar

import pytest
import yaml
from ray.autoscaler.node_provider import NodeProvider

from raybias.errors import InputError
from raybias.ray_backend.remote.ssh import Head
from tests.commands import require
from tests.ray_backend.machines import sh

TOKEN = "hf_NotARealTokenButEasyToFind"
LISTS = ("setup_commands", "head_setup_commands", "worker_setup_commands", "cluster_synced_files")  # Ray needs them
OWN = {"type": "local", "head_ip": "127.0.0.1", "worker_ips": []}


class Cloud(NodeProvider):
    """Gives every head the same address."""

    heads: ClassVar = []

    def non_terminated_nodes(self, tag_filters):
        return self.heads

    def node_tags(self, node_id):
        return {"ray-node-status": "up-to-date"}

    def external_ip(self, node_id):
        return "127.0.0.1"


@pytest.fixture
def send(tmp_path, monkeypatch):
    """Sends a token to a head that has the given host key, and checks that it arrives exactly if nothing is raised."""
    require("sshd", "ssh", "unshare", root=True)
    for key, kind in {"login": "ed25519", "first": "ed25519", "second": "ed25519", "other-type": "ecdsa"}.items():
        sh("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", tmp_path / key)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # A cluster file cannot name a port.
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F /dev/null -p {port} "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path / "my 100% home"))

    def send(host_key, name="one", provider=OWN):
        auth = {"ssh_user": "root", "ssh_private_key": str(tmp_path / "login")}
        config = {"cluster_name": name, "provider": provider, "auth": auth}
        if provider is not OWN:
            config |= {"available_node_types": {"head": {"node_config": {}, "resources": {}}}, "head_node_type": "head"}
            config |= {key: [] for key in LISTS} | {"max_workers": 0}
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(config))
        (tmp_path / "received").write_text("")
        with sshd(tmp_path, host_key, port):
            try:
                list(Head(tmp_path / "cluster.yaml").ask([{"token": TOKEN}]))
            except InputError:
                assert (tmp_path / "received").read_text() == ""
                assert "Accepted" not in (tmp_path / "sshd.log").read_text()
                raise
        assert TOKEN in (tmp_path / "received").read_text()

    return send


@contextmanager
def sshd(folder, host_key, port):
    log = folder / "sshd.log"
    log.write_text("")
    (folder / "passwd").write_text(f"root:x:0:0::{folder}:/bin/sh\nsshd:x:999:65534::/run/sshd:/usr/sbin/nologin\n")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder / host_key}\nAuthorizedKeysFile {folder}/login.pub\n"
        "StrictModes no\nPidFile none\nUsePAM no\nPasswordAuthentication no\nForceCommand cat > received\n"
    )
    boot = (
        "mount --bind passwd /etc/passwd && mount -t tmpfs none /run && mkdir /run/sshd"
        f" && exec {shutil.which('sshd')} -D -f {folder}/sshd_config -E {log}"
    )
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", boot], cwd=folder) as process:
        try:
            while "listening" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.01)
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("changed", ["second", "other-type"])
def test_a_head_whose_key_changed_gets_nothing_until_the_old_key_is_forgotten(send, changed):
    send("first")
    with pytest.raises(InputError, match=r"host key of the head at 127\.0\.0\.1 has changed") as refusal:
        send(changed)
    send("first")
    sh(*shlex.split(re.search(r"`(rm .*)`", str(refusal.value))[1]))
    send(changed)


def test_each_cluster_has_its_own_key(send):
    send("first", name="one")
    send("second", name="two")
    with pytest.raises(InputError, match="has changed"):
        send("first", name="two")


def test_on_a_cloud_a_new_machine_may_have_a_new_key_and_the_same_machine_may_not(send, monkeypatch):
    cloud = {"type": "external", "module": f"{__name__}.Cloud"}
    monkeypatch.setattr(Cloud, "heads", ["i-1"])
    send("first", provider=cloud)
    with pytest.raises(InputError, match="has changed"):
        send("second", provider=cloud)
    monkeypatch.setattr(Cloud, "heads", ["i-2"])
    send("second", provider=cloud)
