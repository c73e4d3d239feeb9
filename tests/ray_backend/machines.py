"""Machines of their own on this one: each has its network, processes, name and home, and is reached by SSH."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3"}


def sh(*words):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


@dataclass
class Machine:
    name: str
    disk: Path  # what it sees as its home
    first_process: psutil.Process

    @property
    def enter(self):
        """Put before a command."""
        return ["nsenter", f"--target={self.first_process.pid}", "--net"]

    @property
    def inside(self):
        """Put before a command that is to be one of its own processes."""
        return [*self.enter, "--pid", "--mount", "--uts"]

    def processes(self):
        return [p for p in self.first_process.children(recursive=True) if p.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def machines():
    """Yields them by name, and a folder that all see, with the SSH key in it. No route leads anywhere else."""
    with ExitStack() as stack:
        # Short, because Ray and SSH put sockets below it.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="m", ignore_cleanup_errors=True)))
        (root / "home").mkdir()
        for key in ("key", "host_key"):
            sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / key)
        (root / "passwd").write_text(
            f"root:x:0:0::{root}/home:/bin/bash\nsshd:x:999:65534::/run/sshd:/usr/sbin/nologin\n"
        )
        started = {name: stack.enter_context(_machine(name, root)) for name in ADDRESSES}
        laptop = started["laptop"].enter
        sh(*laptop, "ip", "link", "add", "eth0", "type", "bridge")
        for name in ("head", "worker"):
            peer = ["peer", "name", "eth0", "netns", started[name].first_process.pid]
            sh(*laptop, "ip", "link", "add", name, "type", "veth", *peer)
            sh(*laptop, "ip", "link", "set", name, "master", "eth0", "up")
        for name, machine in started.items():
            sh(*machine.enter, "ip", "address", "add", f"{ADDRESSES[name]}/24", "dev", "eth0")
            for link in ("lo", "eth0"):
                sh(*machine.enter, "ip", "link", "set", link, "up")
            if name != "laptop":  # Ray finds its own address by the default route. The laptop forwards nothing.
                sh(*machine.enter, "ip", "route", "add", "default", "via", ADDRESSES["laptop"])
        yield started, root


@contextmanager
def _machine(name, root):
    disk, home = root / name, root / "home"
    (disk / "t").mkdir(parents=True)
    (disk / ".bashrc").write_text("case $- in *i*) ;; *) return ;; esac\necho Welcome\n")
    variables = {
        "TMPDIR": home / "t",
        "HF_HUB_OFFLINE": 1,
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_gcs_rpc_server_reconnect_timeout_s": 10,  # how long a worker outlives its head
        # pip has no network here. It finds every pinned package installed, and then installs raybias for real.
        "PIP_NO_INDEX": 1,
        "PIP_NO_BUILD_ISOLATION": 0,
    }
    (disk / "sshd_config").write_text(
        f"HostKey {root}/host_key\nAuthorizedKeysFile {root}/key.pub\nStrictModes no\nPidFile none\nUsePAM no\n"
        f"SetEnv {' '.join(f'{key}={value}' for key, value in variables.items())}\n"
    )
    if name != "laptop":
        _venv_with_our_packages(disk, home)
    quoted = {key: shlex.quote(str(path)) for key, path in {"disk": disk, "home": home, "root": root}.items()}
    boot = (
        "hostname {name} && mount --bind {disk} {home} && mount --bind {root}/passwd /etc/passwd"
        " && mount -t tmpfs none /run && mkdir /run/sshd && exec {sshd} -D -f {home}/sshd_config -E {home}/sshd.log"
    ).format(name=name, sshd=shutil.which("sshd"), **quoted)
    isolated = ["unshare", "--net", "--pid", "--mount", "--uts", "--fork", "--mount-proc", "--kill-child"]
    with subprocess.Popen([*isolated, "sh", "-c", boot]) as process:
        try:
            while not (disk / "sshd.log").exists():
                assert process.poll() is None
                time.sleep(0.05)
            yield Machine(name, disk, psutil.Process(process.pid).children()[0])
        finally:
            process.kill()


def _venv_with_our_packages(disk, home):
    venv = disk / ".raybias" / "venv"
    sh(sys.executable, "-m", "venv", "--without-pip", venv)
    seen_as = home / ".raybias" / "venv"
    activate = venv / "bin" / "activate"
    activate.write_text(activate.read_text().replace(str(venv), str(seen_as)))
    # A plain path, so that the editable install of this checkout does not come along.
    next(venv.glob("lib/*/site-packages")).joinpath("ours.pth").write_text(str(Path(psutil.__file__).parents[1]))
    for program in ("pip", "ray", "mlflow"):
        body = Path(sys.executable).with_name(program).read_text().split("\n", 1)[1]
        (venv / "bin" / program).write_text(f"#!{seen_as}/bin/python\n{body}")
        (venv / "bin" / program).chmod(0o755)
