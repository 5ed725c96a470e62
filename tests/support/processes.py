"""Real processes for the tests. Only those started here are ever ended."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import pytest

PATIENCE = 300
QUIET_LIBRARIES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
}
PROGRAM = [sys.executable, "-m", "ray_imitation"]


def wait_until(condition, seconds=PATIENCE, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


@cache
def _can_unshare():
    words = ["unshare", "--net", "--mount", "--pid", "--fork", "true"]
    return (
        bool(shutil.which("unshare")) and not subprocess.run(words, capture_output=True).returncode
    )


def require_namespaces(*tools):
    if not _can_unshare() or not all(map(shutil.which, ("ip", *tools))):
        pytest.skip(f"needs root, unshare and {', '.join(('ip', *tools))}")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Started:
    def __init__(self, words, folder, log, environment):
        self.out = folder / "runs"
        self._logs = [log.with_suffix(suffix) for suffix in (".out", ".err")]
        with self._logs[0].open("wb") as stdout, self._logs[1].open("wb") as stderr:
            self.process = psutil.Popen(
                list(map(str, words)),
                cwd=folder,
                env={key: value for key, value in environment.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                # A shell's background job ignores Ctrl-C, and would pass that on.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self._descendants = set()

    @property
    def stdout(self):
        return self._logs[0].read_text()

    @property
    def stderr(self):
        return self._logs[1].read_text()

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def status(self):
        self.descendants()
        return self.process.poll()

    def descendants(self):
        """The living among all that were ever seen below this process."""
        with suppress(psutil.Error):
            self._descendants.update(self.process.children(recursive=True))
        return list(filter(is_alive, self._descendants))

    def until(self, condition, pause=0.1):
        def met():
            has_ended, found = self.status is not None, condition()
            assert found or not has_ended, f"it ended too soon:\n{self.stdout}\n{self.stderr}"
            return found

        return wait_until(met, pause=pause)

    def wait(self, status=0):
        wait_until(lambda: self.status is not None, pause=0.25)
        assert self.status == status, f"{self.stdout}\n{self.stderr}"
        return self

    def kill(self):
        """As kill -9 does: the process alone."""
        self.descendants()
        self.process.kill()
        self.wait(-9)

    def end(self):
        for process in [*self.descendants(), self.process]:
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()


class Launcher:
    """Runs commands in one folder, where results go to the default `runs`."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "runs"
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for started in self._started:
            started.end()

    def spawn(self, *words, **environment):
        log = self.folder / f"process-{len(self._started)}"
        self._started.append(Started(words, self.folder, log, dict(os.environ) | environment))
        return self._started[-1]

    def start(self, *arguments, inside=(), **environment):
        return self.spawn(*inside, *PROGRAM, *arguments, **environment)

    def run(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).wait(status)

    def write_sweep(self, **settings):
        """`mine.yaml`, on top of `smoke`, with the test plug-ins beside it."""
        shutil.copy(Path(__file__).with_name("troubles.py"), self.folder)
        (self.folder / "mine.yaml").write_text(json.dumps({"extends": "smoke"} | settings))
        return "mine.yaml"
