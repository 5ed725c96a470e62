"""Make .venv for the Python that runs this, unless it is up to date. `make` runs it first.

It needs only the standard library, and starts under an old Python so as to refuse it.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST, NEWEST = (3, 11), (3, 14)  # Ray has no build for 3.15
VENV = Path(".venv")
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "installed"
TORCH_INDEX = os.environ.get("TORCH_INDEX", "https://download.pytorch.org/whl")
_WHICH_PYTHON = "import os, sys; print(os.path.realpath(sys.base_prefix), sys.version_info[:2])"


def main() -> None:
    build = os.environ.get("TORCH", "")
    if sys.platform in ("win32", "cygwin", "msys"):
        sys.exit("ray-imitation does not run on native Windows; install it in WSL.")
    if not OLDEST <= sys.version_info[:2] <= NEWEST:
        sys.exit(
            f"Python 3.{OLDEST[1]} to 3.{NEWEST[1]} is needed, and this is "
            f"{sys.version.split()[0]}. Name one: make PYTHON=python3.{OLDEST[1]}"
        )
    if build not in ("", "cpu", "cuda"):
        sys.exit(f"TORCH is cpu or cuda, not '{build}'.")
    if output(PYTHON, _WHICH_PYTHON) != output(Path(sys.executable), _WHICH_PYTHON):
        say(f"Making .venv with {sys.executable}")
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
    constraints = Path("constraints.txt").read_text()
    wanted = hashlib.sha256(Path("pyproject.toml").read_bytes() + constraints.encode()).hexdigest()
    is_current = STAMP.exists() and STAMP.read_text() == wanted
    if not is_current and not (VENV / "bin" / "pip").exists():
        subprocess.run([PYTHON, "-m", "ensurepip", "--default-pip"], check=True)
    if sys.platform == "linux" and (build or not is_current):
        choose_torch(re.findall(r"^torch==(\S+)", constraints, re.MULTILINE)[0], build)
    if not is_current or not STAMP.exists():
        say("Installing into .venv, which takes some minutes the first time")
        if not pip("--constraint", "constraints.txt", "--editable", ".[dev,images]"):
            sys.exit("The installation failed; pip says why above.")
        STAMP.write_text(wanted)


def choose_torch(version: str, build: str) -> None:
    """On Linux, PyTorch's usual build brings several GB of CUDA libraries."""
    installed = output(PYTHON, "from importlib.metadata import version; print(version('torch'))")
    if not build and installed.partition("+")[0] == version:
        return
    has_card = shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()
    if build == "cuda" or (has_card and not build):
        if installed.endswith("+cpu"):
            STAMP.unlink(missing_ok=True)
            if not pip("--no-deps", f"torch==={version}"):
                sys.exit("PyTorch's CUDA build could not be installed; pip says why above.")
    elif installed != f"{version}+cpu":
        say("Taking PyTorch's CPU build. For a card here or on other nodes: make TORCH=cuda")
        wheel = ("--no-deps", f"torch=={version}+cpu")
        if not pip(*wheel, errors=subprocess.DEVNULL) and not (
            TORCH_INDEX and pip("--index-url", f"{TORCH_INDEX}/cpu", *wheel)
        ):
            say("The CPU build is out of reach. The usual one works too, but is several GB.")


def pip(*arguments: str, errors: "int | None" = None) -> bool:
    return not subprocess.run(
        [PYTHON, "-m", "pip", "install", *arguments], stderr=errors
    ).returncode


def output(python: Path, program: str) -> str:
    if not python.exists():
        return ""
    return subprocess.run([python, "-c", program], capture_output=True, text=True).stdout.strip()


def say(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    main()
