import os

import click

from ray_imitation.cli.common import json_option, notice, print_json, print_table
from ray_imitation.errors import InputError


@click.command("bench")
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)
@json_option
def command(repeats: int, device: str, as_json: bool) -> None:
    """Time the tuned path against the reference and the bare matrix products."""
    import pandas as pd

    from ray_imitation.execution.benchmark import SIZES, benchmark
    from ray_imitation.execution.capacity import try_card
    from ray_imitation.execution.options import TRIALS_PER_GPU

    if device == "cuda" and (problem := try_card().problem):
        raise InputError(f"--device cuda: no GPU can be used ({problem})")
    if forced := os.environ.get("OPENBLAS_CORETYPE"):
        notice(
            f"OPENBLAS_CORETYPE is {forced}. If that is not the fastest kernel, the bare products "
            "are slow and the tuned path looks better than it is."
        )
    document = benchmark(repeats, device, lambda case: notice(f"Timing {case}..."))
    sizes = (document["cases"], document["quick_cases"], document["tiny_cases"])
    cases = [
        (size, name, dict(case))
        for size, own in zip(SIZES, sizes, strict=True)
        for name, case in own.items()
    ]
    notice(*{f"No CUDA graphs: {case['fallback']}." for *_, case in cases if case["fallback"]})
    ratios = {"reference/tuned": "speedup", "tuned/matmul": "over_matmul"}
    if device == "cuda":
        ratios[f"reference/{TRIALS_PER_GPU} at once"] = "together_speedup"
    if all("reduced_speedup" in case for *_, case in cases):
        ratios["reference/reduced"] = "reduced_speedup"
    if as_json:
        print_json(document)
        return
    rows = [
        {"size": size, "case": name}
        | {who: case[f"{who}_seconds"] for who in ("reference", "tuned", "matmul")}
        | {heading: f"{case[key]:.2f}" for heading, key in ratios.items()}
        for size, name, case in cases
    ]
    title = "Seconds on one thread for an epoch and its evaluation; in the tiny world, for a step"
    print_table(pd.DataFrame(rows), title, digits=5)
    blas = "; ".join(f"{library}: {kernel}" for library, kernel in document["blas"].items())
    click.echo(f"Processor: {document['processor']}\nBLAS, of which the faster counts: {blas}")
