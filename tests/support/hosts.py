"""Hosts for a test cluster: network namespaces joined to each other and to nothing else."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_dir

import ray_imitation

RAY = Path(sys.executable).with_name("ray")
HEAD = "10.77.0.1:6379"


def _ip(line):
    subprocess.run(["ip", *line.split()], check=True)


class Hosts:
    """Host 0 is the head. Each host's address is 10.77.0.(1 + its number)."""

    def __init__(self, launcher, count):
        self.launcher = launcher
        self._names = [f"ri-{secrets.token_hex(4)}-{at}" for at in range(count)]
        self._nodes = []

    def __enter__(self):
        self.temporary = Path(tempfile.mkdtemp(prefix="rc-", dir="/tmp"))  # short, for sockets
        for name in ("home", "ray"):
            (self.temporary / name).mkdir()
        (self.temporary / "home" / "ray_bootstrap_config.yaml").write_text("{}\n")
        self.environment = {
            "HOME": str(self.temporary / "home"),
            "PATH": f"{RAY.parent}:/usr/sbin:/usr/bin:/sbin:/bin",
            "XDG_CACHE_HOME": user_cache_dir(),
            "RAY_TMPDIR": str(self.temporary),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": None,  # at 0, Ray refuses to form a cluster
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        self.without_token = self.environment | {"RAY_AUTH_MODE": None, "RAY_AUTH_TOKEN": None}
        head = self._names[0]
        for name in self._names:
            _ip(f"netns add {name}")
            _ip(f"-n {name} link set lo up")
        _ip(f"-n {head} link add switch up type bridge")
        _ip(f"-n {head} address add 10.77.0.1/24 dev switch")
        for at, name in list(enumerate(self._names))[1:]:
            _ip(f"-n {head} link add port{at} up master switch type veth peer eth0 netns {name}")
            _ip(f"-n {name} address add 10.77.0.{at + 1}/24 dev eth0")
            _ip(f"-n {name} link set eth0 up")
        return self

    def __exit__(self, *error):
        for node in self._nodes:
            node.end()
        for name in self._names:
            # Daemons too. All that is in this namespace was started here.
            found = subprocess.run(["ip", "netns", "pids", name], capture_output=True).stdout
            for pid in found.split():
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            subprocess.run(["ip", "netns", "delete", name])
        shutil.rmtree(self.temporary, ignore_errors=True)

    def on(self, host):
        return ["ip", "netns", "exec", self._names[host]]

    def bytes_received(self, worker):
        counter = "/sys/class/net/eth0/statistics/rx_bytes"
        return int(subprocess.check_output([*self.on(worker), "cat", counter]))

    def start_head(self, *flags, **environment):
        """It has no CPU for trials, so that all of them run on workers."""
        flags = ["--head", "--port=6379", "--num-cpus=0", *flags]
        return self._start(0, [], flags, environment)

    def start_worker(self, host, **environment):
        flags = [f"--address={HEAD}", "--num-cpus=1"]
        return self._start(host, self.blindfold(), flags, environment)

    def blindfold(self):
        """A worker sees neither the package, nor the sweep's folder, nor the head's files."""
        hidden = [Path(ray_imitation.__file__).parent, self.launcher.folder, self.temporary / "ray"]
        script = "".join(f"mount -t tmpfs tmpfs '{path}'; " for path in hidden) + 'cd /; exec "$@"'
        return ["sh", "-ec", script, "sh"]

    def drive(self, *arguments, **environment):
        return self.launcher.start(*arguments, inside=self.on(0), **self.environment, **environment)

    def spawn(self, *words, host=0, **environment):
        self._nodes.append(
            self.launcher.spawn(*self.on(host), *words, **self.environment | environment)
        )
        return self._nodes[-1]

    def _start(self, host, wrapper, flags, environment):
        flags += [f"--node-ip-address=10.77.0.{host + 1}", "--object-store-memory=100000000"]
        words = [*wrapper, RAY, "start", "--block", "--disable-usage-stats", *flags]
        node = self.spawn(*words, host=host, PYTHONUNBUFFERED="1", **environment)
        node.until(lambda: "Ray runtime started" in node.stdout)
        return node
