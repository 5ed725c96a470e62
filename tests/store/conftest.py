import itertools
import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from ray_imitation.cli import group
from ray_imitation.planning.planner import Planner
from ray_imitation.spec.grid import load_sweep
from ray_imitation.store.catalog import save_plan
from ray_imitation.store.folder import Store
from ray_imitation.store.records import seal, unseal

RELEASED = Path(__file__).parents[1] / "data" / "released"


class Lab:
    """A working folder whose `runs` has the released store's trials, so that none is trained."""

    def __init__(self, folder):
        self.folder, self.out = folder, self.copy_store(folder / "runs")
        shared = {"initial_weights": "shared"}
        studies = dict.fromkeys(("selection", "ease", "later"), shared)
        self.write("released.yaml", extends=str(RELEASED / "released.yaml"), studies=studies)

    def copy_store(self, out):
        shutil.copytree(RELEASED / "store", Path(out) / "store")
        return Path(out)

    def write(self, path, **settings):
        file = self.folder / path
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"extends": str(self.folder / "released.yaml")} | settings))
        return path

    def language(self, path, shift=0):
        """Each of 27 objects is spelt out, in the message of the object `shift` rows on."""
        objects = list(itertools.product("123", repeat=3))
        said = objects[shift:] + objects[:shift]
        rows = [f"{','.join(a)},{' '.join(b)} 0" for a, b in zip(objects, said, strict=True)]
        (file := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(["shape,size,shade,message", *rows]))
        return file

    def plan(self, source, *overrides, out="runs"):
        """What `sweep` does before it trains; returns its notices."""
        store, sweep = Store(out), load_sweep(source, overrides)
        with store.writing():
            planner = Planner(sweep, store)
            return " ".join(save_plan(planner.plan(planner.resolve(), ""), store, sweep))

    def run(self, line, status=0):
        result = CliRunner().invoke(group, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, line, status=0):
        return json.loads(self.run(f"{line} --json", status).stdout)

    def retrain_elsewhere(self, out):
        """Expert 0 keeps its id, and gets another language, as on another processor."""
        (own,), (other,) = (Path(out).glob(f"store/trials/expert-seed{n}-*") for n in (0, 1))
        bodies = [unseal((each / "record.json").read_bytes(), "")[0] for each in (own, other)]
        shutil.rmtree(own)
        shutil.copytree(other, own)
        kept = {key: bodies[0][key] for key in ("id", "spec")}
        (own / "record.json").write_bytes(seal(bodies[1] | kept))
        return own.name


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path)
