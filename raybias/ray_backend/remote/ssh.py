"""Reaches the head of the cluster that a file describes."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from raybias.errors import InputError, RunError, one_line
from raybias.io.storage import typed_path
from raybias.ray_backend.cluster_file import read_cluster_file
from raybias.ray_backend.remote.jobs import Disconnected
from raybias.ray_backend.remote.messages import AGENT, Message, answers_in, encode

_SSH_FAILED = 255
_KEY_REFUSED = "Host key verification failed"
_OPTIONS = {
    "BatchMode": "yes",
    "ConnectTimeout": 15,
    "ServerAliveInterval": 5,
    "ServerAliveCountMax": 3,
    "LogLevel": "ERROR",
    # Only the key that we have stored for this head counts, whatever its address and the user's SSH settings.
    "HostKeyAlias": "head",
    "GlobalKnownHostsFile": os.devnull,
    "CheckHostIP": "no",
    "VerifyHostKeyDNS": "no",
    "NoHostAuthenticationForLocalhost": "no",
}


class Head:
    is_private = True  # it may be sent keys, and can forward a port

    def __init__(self, file: Path) -> None:
        config = read_cluster_file(file)
        if config.get("docker"):
            raise InputError(f"{file}: runs Ray in Docker, which --cluster cannot enter; use `ray attach {file}`")
        if not shutil.which("ssh"):
            raise InputError("--cluster needs the ssh program")
        self.cluster: str = config["cluster_name"]
        self._file = file
        self.to_update = f"`ray up {file}` installs this one, and ends any sweep that is running there"
        self._host, machine, auth = _locate(file, config)
        self._key_file = _host_key_file(self.cluster, machine)
        options = _OPTIONS | {"User": auth.get("ssh_user"), "ProxyCommand": auth.get("ssh_proxy_command")}
        self._ssh = ["ssh", *(word for name, value in options.items() if value for word in ("-o", f"{name}={value}"))]
        if key := auth.get("ssh_private_key"):
            self._ssh += ["-o", "IdentitiesOnly=yes", "-i", str(typed_path(key))]

    def ask(self, messages: Iterable[Message], forward: tuple[int, int] | None = None) -> Iterator[Message]:
        """Sends everything through standard input, where no process list shows a token and no shell reads a setting.

        `forward` is a port here and one on the head, which stay joined until the answer ends.
        """
        # Interactive, as `ray up` runs its commands, because Ubuntu's .bashrc otherwise returns at once.
        command = shlex.join(["bash", "--login", "-i", "-c", f"source ~/.bashrc; exec python -m {AGENT}"])
        tunnel = ["-L", f"127.0.0.1:{forward[0]}:127.0.0.1:{forward[1]}"] if forward else []
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                [*self._ssh, *self._host_key_options(), *tunnel, "--", self._host, command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as ssh,
        ):
            assert ssh.stdin
            assert ssh.stdout
            try:
                with suppress(BrokenPipeError), ssh.stdin:
                    ssh.stdin.writelines(map(encode, messages))
                yield from answers_in(ssh.stdout)
                ssh.wait()
            finally:
                ssh.kill()
            errors.seek(0)
            cause = (errors.read().decode(errors="replace").strip().splitlines() or ["the connection ended"])[-1]
        if ssh.returncode == _SSH_FAILED and cause.startswith(_KEY_REFUSED):
            raise InputError(
                f"{self._file}: the SSH host key of the head at {self._host} has changed, so nothing was sent to it. "
                "Another machine may be posing as the head. If you have rebuilt or reinstalled the head, forget its "
                f"old key with `rm {shlex.quote(str(self._key_file))}` and run the command again"
            )
        if ssh.returncode == _SSH_FAILED or ssh.returncode < 0:
            raise Disconnected(f"cannot reach the head of {self._file} at {self._host}: {cause}")
        if ssh.returncode:
            raise RunError(f"raybias failed on the head: {cause}; `ray up {self._file}` installs it")

    def _host_key_options(self) -> list[str]:
        """The first connection stores the head's key. From then on no other is accepted, not even of another type."""
        try:
            self._key_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._key_file.open("ab") as file:  # ssh goes on when it cannot store a key
                checking = "yes" if file.tell() else "accept-new"
        except OSError as error:
            raise InputError(f"{self._key_file}: cannot store the head's SSH host key: {error.strerror}") from None
        path = str(self._key_file).replace("%", "%%")  # ssh expands % and splits at spaces
        return ["-o", f"StrictHostKeyChecking={checking}", "-o", f'UserKnownHostsFile="{path}"']


def _host_key_file(cluster: str, machine: str) -> Path:
    return Path.home() / ".raybias" / "host_keys" / quote(f"{cluster}@{machine}", safe="@")


def _locate(file: Path, config: Message) -> tuple[str, str, Message]:
    """The head's address, its lasting name, and the login, in which a cloud's key is known only once Ray has asked.

    A cloud gives old addresses to new machines, so there the name is the cloud's own id of the machine.
    """
    provider = config["provider"]
    if provider["type"] == "local" and "head_ip" in provider:
        address = provider.get("external_head_ip") or provider["head_ip"]
        return address, address, config["auth"]
    from ray.autoscaler._private.commands import _get_running_head_node
    from ray.autoscaler.sdk import bootstrap_config, get_head_node_ip

    try:
        address, machine = get_head_node_ip(str(file)), _get_running_head_node(config, str(file), None)
        return address, str(machine), bootstrap_config(config)["auth"]
    except Exception as error:  # each cloud raises its own types
        raise InputError(f"{file}: finds no running head ({one_line(error)}); run `ray up {file}` first") from None
