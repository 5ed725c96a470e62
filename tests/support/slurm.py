"""Debian's Slurm on the test hosts, with its own key, state and names."""

import os
import secrets
import subprocess

from tests.support.processes import wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost=node0(10.77.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
GresTypes=gpu
KillWait=20
MessageTimeout=60
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
NodeName=node[0-1] NodeAddr=10.77.0.[1-2] CPUs=2 RealMemory=8000 Gres=gpu:1
PartitionName=all Nodes=node[0-1] Default=YES
"""


class Slurm:
    """Two nodes, each with two cores and a make-believe card."""

    def __init__(self, hosts):
        self._hosts, folder = hosts, hosts.temporary
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # loaded, and never used
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        (folder / "hosts").write_text("127.0.0.1 localhost\n10.77.0.1 node0\n10.77.0.2 node1\n")
        (folder / "key").write_bytes(secrets.token_bytes(64))
        (folder / "key").chmod(0o600)
        self._environment = hosts.without_token | {"SLURM_CONF": str(folder / "slurm.conf")}
        files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start(
            0, "munged", "-Ff", *(f"--{flag}={folder / name}" for flag, name in files.items())
        )
        wait_until((folder / "munge").exists)
        self._start(0, "slurmctld", "-D")
        for node in (0, 1):
            self._start(node, "slurmd", "-D")
        wait_until(lambda: self.run("sinfo", "-ho", "%t %D") == "idle 2", pause=1)

    def run(self, *words, **environment):
        done = subprocess.run(
            [*self._on(0), *map(str, words)],
            cwd=self._hosts.launcher.folder,
            env={
                key: text
                for key, text in (os.environ | self._environment | environment).items()
                if text is not None
            },
            capture_output=True,
            text=True,
        )
        return done.stdout.strip()

    def state(self, job):
        return self.run("squeue", "--states=all", "-ho", "%T", "--job", job)

    def _start(self, node, *words):
        self._hosts.launcher.spawn(*self._on(node), *words, **self._environment)

    def _on(self, node):
        names = (
            f'mount --bind {self._hosts.temporary}/hosts /etc/hosts; hostname node{node}; exec "$@"'
        )
        return [*self._hosts.on(node), "unshare", "--uts", "--mount", "sh", "-ec", names, "sh"]
