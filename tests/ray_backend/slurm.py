"""A real Slurm on the machines of `machines.py`: the laptop is its login node, and the other two compute."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.commands import ROOT, require
from tests.ray_backend.machines import ADDRESSES, machines, sh

NODES = ("head", "worker")
_CONFIG = """\
ClusterName=test
SlurmctldHost=laptop
SlurmUser=root
StateSaveLocation={root}/state
SlurmdSpoolDir=/run/slurmd
SlurmctldLogFile={root}/slurmctld.log
SlurmdLogFile={root}/slurmd-%n.log
AuthInfo=cred_expire=10
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
PropagatePrioProcess=1
MpiDefault=none
MessageTimeout=60
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=head,worker CPUs=2 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    def __init__(self, started, root):
        self.machines, self.root = started, root
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "GLOO_", "HF_"))} | {
            "SLURM_CONF": str(root / "slurm.conf"),
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "home/t"),  # another folder on each machine
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": f"{ROOT}:{Path(__file__).parent / 'spy'}",
            "SPY_LOG": str(root / "spy.log"),
        }

    def run(self, *command, on="laptop"):
        words = [*self.machines[on].inside, "env", f"--chdir={self.root}", *map(str, command)]
        done = subprocess.run(words, env=self.environment, stdout=subprocess.PIPE, text=True, check=True)
        return done.stdout.strip()

    def job(self, number):
        """What `scontrol show job` says."""
        return dict(word.split("=", 1) for word in self.run("scontrol", "show", "job", number).split() if "=" in word)

    def wait(self, condition, seconds=1500):
        deadline = time.monotonic() + seconds
        while not condition():
            failed = self.run("squeue", "--noheader", "--states=failed,timeout,node_fail")
            logs = [*self.root.glob("*.out"), *self.root.glob("slurm*.log"), *self.root.glob("*/sweep.log")]
            assert not failed and time.monotonic() < deadline, [log.read_text()[-3000:] for log in logs]  # noqa: PT018
            time.sleep(1)


@contextmanager
def slurm():
    require("slurmctld", "slurmd", "sbatch", "munged", "sshd", "ip", root=True)
    with machines() as (started, root):
        cluster = Slurm(started, root)
        (root / "slurm.conf").write_text(_CONFIG.format(root=root))
        (root / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{ip} {n}\n" for n, ip in ADDRESSES.items()))
        (root / "munge.key").touch(0o600)
        (root / "munge.key").write_bytes(os.urandom(128))
        (root / "state").mkdir()
        files = [f"--{name}-file=/run/munge/{name}" for name in ("log", "pid", "seed")]
        for name, machine in started.items():
            sh(*machine.inside, "mount", "--bind", root / "hosts", "/etc/hosts")
            cluster.run("mkdir", "/run/munge", on=name)
            cluster.run("munged", "--force", f"--key-file={root}/munge.key", *files, on=name)
            cluster.run("slurmd" if name in NODES else "slurmctld", on=name)
        cluster.wait(lambda: cluster.run("sinfo", "--noheader", "--format=%t") == "idle", 120)
        yield cluster
