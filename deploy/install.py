"""Make .venv for the Python that runs this, unless it is up to date. `make` runs it first.

It needs only the standard library, and must start under an old Python in order to refuse it.
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST, NEWEST = (3, 11), (3, 14)  # Ray has no build for 3.15
OLDEST_MACOS = 14
VENV = Path(".venv")
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "installed"
TORCH_INDEX = os.environ.get("TORCH_INDEX", "https://download.pytorch.org/whl")
_WHICH_TORCH = "from importlib.metadata import version; print(version('torch'))"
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
    if sys.platform == "darwin":
        macos, _, processor = platform.mac_ver()
        if processor != "arm64" or int(macos.partition(".")[0]) < OLDEST_MACOS:
            sys.exit(
                f"On a Mac, PyTorch needs Apple silicon and macOS {OLDEST_MACOS} or later. This "
                f"Python runs on {processor}, under macOS {macos}."
            )
    if not re.fullmatch(r"|cpu|cuda|cu\d{3}", build):
        sys.exit(f"TORCH is cpu, cuda or a CUDA build's name such as cu126, not '{build}'.")
    if output(PYTHON, "-c", _WHICH_PYTHON) != output(sys.executable, "-c", _WHICH_PYTHON):
        say(f"Making .venv with {sys.executable}")
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
    constraints = Path("constraints.txt").read_text()
    wanted = hashlib.sha256(Path("pyproject.toml").read_bytes() + constraints.encode()).hexdigest()
    is_current = STAMP.exists() and STAMP.read_text() == wanted
    if not is_current and not (VENV / "bin" / "pip").exists():
        subprocess.run([PYTHON, "-m", "ensurepip", "--default-pip"], check=True)
    if sys.platform == "linux" and (build or not is_current):
        install_torch(re.findall(r"^torch==(\S+)", constraints, re.MULTILINE)[0], build)
    if not is_current or not STAMP.exists():
        say("Installing into .venv, which takes some minutes the first time")
        if not pip("--constraint", "constraints.txt", "--editable", ".[dev,images]"):
            sys.exit("The installation failed; pip says why above.")
        STAMP.write_text(wanted)


def install_torch(version: str, build: str) -> None:
    """Install one of PyTorch's builds for Linux. PyPI's own is for CUDA 13, and is several GB."""
    installed = output(PYTHON, "-c", _WHICH_TORCH)
    if not build and installed.partition("+")[0] == version:
        return
    if build in ("", "cuda"):
        build = build_for_this_machine(wants_cuda=bool(build))
    wanted = version if build == "cuda" else f"{version}+{build}"
    if installed == wanted:
        return
    STAMP.unlink(missing_ok=True)  # so that this build's own dependencies are installed next
    # The libraries of two CUDA versions would overwrite each other's files.
    packages = output(PYTHON, "-m", "pip", "freeze")
    if libraries := re.findall(r"^nvidia[\w-]+", packages, re.MULTILINE):
        subprocess.run([PYTHON, "-m", "pip", "uninstall", "--yes", *libraries], check=True)
    say(f"Taking PyTorch's {build} build. `make install TORCH=cpu`, cuda or cu126 takes another.")
    wheel = ("--no-deps", f"torch==={wanted}")
    if pip(*wheel, errors=None if build == "cuda" else subprocess.DEVNULL) or (
        build != "cuda" and TORCH_INDEX and pip("--index-url", f"{TORCH_INDEX}/{build}", *wheel)
    ):
        return
    if build != "cpu":
        sys.exit(f"PyTorch {wanted} could not be installed.")
    say("The CPU build cannot be downloaded. PyPI's own build works too, but is several GB.")


def build_for_this_machine(wants_cuda: bool) -> str:
    query = ("--query-gpu=driver_version,compute_cap", "--format=csv,noheader")
    cards = re.findall(r"^(\d+)[\d.]*, ([\d.]+)", output("nvidia-smi", *query), re.MULTILINE)
    if not cards:  # a cluster's login node may have the driver, and no GPU
        has_driver = shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()
        return "cuda" if wants_cuda or has_driver else "cpu"
    driver, capabilities = int(cards[0][0]), [float(capability) for _, capability in cards]
    if driver >= 580 and min(capabilities) >= 7.5:
        return "cuda"
    if driver >= 525 and min(capabilities) >= 5 and max(capabilities) < 10:
        return "cu126"
    sys.exit(
        f"No build of PyTorch suits driver {driver} with GPUs of compute capability "
        f"{capabilities}. CUDA 13 needs driver 580 and 7.5 or more, and CUDA 12.6 needs driver 525 "
        "and 5.0 to 9.0. Update the driver, or train on the cores: make install TORCH=cpu"
    )


def pip(*arguments: str, errors: "int | None" = None) -> bool:
    words = [str(PYTHON), "-m", "pip", "install", *arguments]
    return not subprocess.run(words, stderr=errors).returncode


def output(program: "Path | str", *arguments: str) -> str:
    if not shutil.which(program):
        return ""
    return subprocess.run([program, *arguments], capture_output=True, text=True).stdout.strip()


def say(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    main()
