"""`make install`, on a project with one dependency: an empty wheel by the name of torch."""

import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from ray_imitation.cli import main

ROOT = Path(__file__).parents[1]
EXTRAS = ("Provides-Extra: dev", "Provides-Extra: images")
ON_A_MAC = "platform = 'darwin'; install.platform.mac_ver = lambda:"
BACKEND = """
import runpy
import shutil
def build_editable(folder, *rest, **options):
    return shutil.copy("wheels/project-1-py3-none-any.whl", folder).rpartition("/")[2]
"""


def write_wheel(folder, name, version, *lines):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *lines]
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{info}/METADATA", "\n".join(metadata))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def write_index(folder, *versions):
    for version in versions:
        write_wheel(folder / "torch", "torch", version)
    links = (f'<a href="{each.name}">{each.name}</a>' for each in folder.glob("torch/*.whl"))
    (folder / "torch" / "index.html").write_text("<!DOCTYPE html>" + "".join(links))
    return folder.as_uri()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or shutil.which("nvidia-smi"), reason="needs no card")
def test_the_build_of_torch_and_the_python_follow_the_machine_and_the_user(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / "constraints.txt").write_text("torch==7.0\n")
    (tmp_path / "backend.py").write_text(BACKEND)
    system = 'requires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    (tmp_path / "pyproject.toml").write_text(f"[build-system]\n{system}\n")
    write_wheel(tmp_path / "wheels", "project", "1", "Requires-Dist: torch", *EXTRAS)
    write_index(tmp_path / "pytorch" / "cpu", "7.0+cpu")
    write_index(tmp_path / "pytorch" / "cu126", "7.0+cu126")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}
    environment |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    environment |= {"PIP_INDEX_URL": write_index(tmp_path / "usual", "7.0")}
    environment |= {"TORCH_INDEX": (tmp_path / "pytorch").as_uri()}

    def make(*words):
        words = ["make", "--no-print-directory", "install", *words]
        said = subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)
        (torch,) = tmp_path.glob(".venv/lib/*/site-packages/torch-*")
        return torch.stem.removeprefix("torch-"), said

    build, said = make(f"PYTHON={sys.executable}")
    assert (build, "pytorch/cpu" in said) == ("7.0+cpu", True)
    assert make() == ("7.0+cpu", "")
    assert make("TORCH=cuda")[0] == "7.0"
    assert make("TORCH=cu126")[0] == "7.0+cu126"
    assert make() == ("7.0+cu126", "")

    # As if another Python had made it; and now pip's own sources have the CPU build.
    (python := tmp_path / ".venv" / "bin" / "python").unlink()
    python.write_text("#!/bin/sh\necho /opt/another '(3, 12)'\n")
    python.chmod(0o755)
    write_index(tmp_path / "usual", "7.0+cpu")
    build, said = make(f"PYTHON={sys.executable}")
    assert (build, "Making .venv" in said, "pytorch/cpu" in said) == ("7.0+cpu", True, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("version_info = (3, 15, 0)", "3.11 to 3.14"),
        ("version_info = (3, 10, 9)", "3.11 to 3.14"),
        ("platform = 'win32'", "WSL"),
        (f"{ON_A_MAC} ('13.6', '', 'arm64')", "macOS 14"),
        (f"{ON_A_MAC} ('15.1', '', 'x86_64')", "Apple silicon"),
    ],
)
def test_an_unsupported_system_is_refused_before_anything_is_changed(tmp_path, change, message):
    program = f"import install, sys; sys.{change}; install.main()"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "deploy")}
    words = [sys.executable, "-Bc", program]
    done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, message in done.stderr, done.stderr.count("\n")) == (1, True, 1)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cards", "build"),
    [
        ("580.65.06, 9.0", "cuda"),
        ("580.65.06, 12.0", "cuda"),
        ("550.54.15, 8.0", "cu126"),  # the driver is too old for CUDA 13
        ("580.65.06, 9.0\n580.65.06, 7.0", "cu126"),  # and so is a V100
        ("570.86.10, 12.0", None),
        ("470.82.01, 3.7", None),
    ],
)
def test_the_cuda_build_suits_the_driver_and_every_gpu(tmp_path, monkeypatch, cards, build):
    (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{cards}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    choose = runpy.run_path(str(ROOT / "deploy" / "install.py"))["build_for_this_machine"]
    with nullcontext() if build else pytest.raises(SystemExit, match="TORCH=cpu"):
        assert choose(wants_cuda=False) == build


@pytest.mark.parametrize("command", ["sweep", "ui"])
def test_native_windows_gets_one_sentence(command, monkeypatch, capsys):
    monkeypatch.setattr("ray_imitation.machine.sys", type("sys", (), {"platform": "win32"}))
    with pytest.raises(SystemExit, match="2"):
        main([command, "--help"])
    assert capsys.readouterr().err.endswith("in WSL.\n")
