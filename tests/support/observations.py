"""What a sweep left behind, read as a user would."""

import json

import pandas as pd


def tables(out, name="mine"):
    """Everything but the timings, as text."""
    read = {
        table: pd.read_csv(out / "reports" / name / "tables" / f"{table}.csv", dtype=str)
        for table in ("experts", "trials", "weights")
    }
    return {key: t.drop(columns="seconds", errors="ignore").to_csv() for key, t in read.items()}


def records(out, pattern="*"):
    paths = (out / "store" / "trials").glob(f"{pattern}/record.json")
    return [json.loads(path.read_text()) for path in paths]


def checkpoints(out):
    return list((out / "store" / "checkpoints").glob("*"))


def client_of(place):
    from mlflow import MlflowClient

    return MlflowClient(place if isinstance(place, str) else f"sqlite:///{place}/mlflow.db")


def runs_of(client, name):
    experiment = client.get_experiment_by_name(name)
    return client.search_runs([experiment.experiment_id]) if experiment else []


def assert_mirrored(client, out, name, runs=None):
    """Exactly one finished run for each stored trial, with whole curves and no point twice."""
    trained = (record for record in records(out) if record["spec"]["stage"] != "import")
    runs, stored = runs or runs_of(client, name), {record["id"]: record for record in trained}
    assert runs
    assert sorted(run.data.tags["trial"] for run in runs) == sorted(stored)
    for run in runs:
        assert run.info.status == "FINISHED"
        spec, provenance = map(stored[run.data.tags["trial"]].get, ("spec", "provenance"))
        assert run.info.end_time - run.info.start_time == round(provenance["seconds"] * 1000)
        followed = [key for key in run.data.metrics if key.startswith(("accuracy/", "validation_"))]
        assert len(followed) == len(spec.get("languages", ("per object", "per attribute")))
        for key in run.data.metrics:
            steps = [point.step for point in client.get_metric_history(run.info.run_id, key)]
            assert len(steps) == len(set(steps))
            if key in followed:
                first = spec.get("schedule", {}).get("first_play", 0)
                epochs = {*range(first, spec["epochs"], spec["evaluate_every"]), spec["epochs"]}
                assert set(steps) == epochs
    (holder,) = (run for run in runs if "has_report" in run.data.tags)
    assert "report.html" in [each.path for each in client.list_artifacts(holder.info.run_id)]
