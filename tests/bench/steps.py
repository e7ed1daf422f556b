#!/usr/bin/env python3
"""Time a training step of each workload in trainer and in its peers, taking turns."""

import argparse
import os
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from measure import FOLDER, Measured, measure, mebibytes, print_heading, print_row, verdict


@dataclass
class Contest:
    workload: str
    targets: dict[str, float]  # by peer; "best" is the fastest of PyTorch, its CUDA graph and JAX
    precision: str = "fp32"
    flags: list[str] = field(default_factory=list)


def gpu_contests() -> list[Contest]:
    lines = (FOLDER / "gpu_targets.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return [
        Contest(workload, {"best": float(target)}, precision, ["--set", f"training.batch_size={batch}"])
        for workload, precision, batch, target, _ in rows
        if target != "-"
    ]


CONTESTS = {
    "cpu": [
        Contest("mlp", {"PyTorch": 6, "JAX": 2}),
        Contest("cnn", {"PyTorch": 1.5}),
        Contest("lstm", {"PyTorch": 1.2}),
        Contest("alexnet", {"PyTorch": 1.2}),
        Contest("seq2seq", {"PyTorch": 1.8}),
        Contest("transformer", {"PyTorch": 2.5}),
        Contest("mlp", {"PyTorch": 5}, "bf16"),
        Contest("cnn", {"PyTorch": 1.5}, "bf16"),
        Contest("lstm", {"PyTorch": 1.5}, "bf16"),
        Contest("alexnet", {"PyTorch": 2.5}, "bf16"),
        Contest("seq2seq", {"PyTorch": 2.5}, "bf16"),
        Contest("transformer", {"PyTorch": 2}, "bf16"),
    ],
    "cuda": gpu_contests(),
}


def commands(contest: Contest, options: argparse.Namespace) -> dict[str, list[object]]:
    shared = ["--device", options.device, "--threads", options.threads, "--seconds", options.seconds]
    torch = [sys.executable, FOLDER / "peers/torch_step.py", contest.workload, *shared]
    torch += ["--precision", contest.precision]
    ours = [options.trainer, "bench", FOLDER / f"workloads/{contest.workload}.yaml", "--json", *shared]
    runners = {
        "trainer": [*ours, "--set", f"precision={contest.precision}", *contest.flags],
        "PyTorch": torch,
    }
    if options.device == "cuda":
        runners["PyTorch graph"] = [*torch, "--mode", "graph"]
    if "JAX" in contest.targets or (options.device == "cuda" and contest.workload in ("mlp", "cnn")):
        jax = [sys.executable, FOLDER / "peers/jax_step.py", contest.workload]
        runners["JAX"] = [*jax, "--seconds", options.seconds]
    return runners


def step_seconds(run: Measured) -> float:
    """The mean, since only trainer times single steps, and their median would leave its stalls out."""
    return run.result["batch_size"] / run.result["examples_per_second"]


def take_turns(contest: Contest, options: argparse.Namespace) -> dict[str, Measured]:
    """Each contestant's median round."""
    runners = commands(contest, options)
    variables = {"DATA": str(options.data.resolve()), "JAX_PLATFORMS": options.device}
    rounds = [
        {name: measure(*command, **variables) for name, command in runners.items()}
        for _ in range(options.rounds)
    ]
    medians = {
        name: sorted((r[name] for r in rounds), key=step_seconds)[len(rounds) // 2] for name in runners
    }
    if len({run.result["batch_size"] for run in medians.values()}) > 1:
        sys.exit(f"{contest.workload}: the batch sizes differ")
    return medians


def openblas_gflops(threads: int) -> float:
    os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    import numpy as np  # reads that variable as it loads

    matrix, times = np.ones((2048, 2048), np.float32), []
    for _ in range(9):
        start = time.perf_counter()
        np.matmul(matrix, matrix)
        times.append(time.perf_counter() - start)
    return 2e-9 * 2048**3 / statistics.median(times)


def ceiling_gflops(precision: str, options: argparse.Namespace) -> float:
    """The rate of one large matrix product in the vendor's library."""
    if options.device == "cpu" and precision == "fp32":
        return openblas_gflops(options.threads)
    flags = ["--device", options.device, "--threads", options.threads, "--precision", precision]
    return measure(sys.executable, FOLDER / "peers/torch_step.py", "product", *flags).result["gflops"]


def processor_has_bf16(trainer: Path) -> bool:
    return measure(trainer, "devices", "--json").result["devices"][0]["bf16"] is not None


def show(contest: Contest, runs: dict[str, Measured], ceiling: float) -> None:
    def memory(run: Measured) -> str:
        return mebibytes(
            run.result.get("device_memory_bytes", 0) if "best" in contest.targets else run.peak_bytes
        )

    ours = runs.pop("trainer")
    gflops = ours.result["mean_gflops"]
    for wanted, target in contest.targets.items():
        peer = min(runs, key=lambda name: step_seconds(runs[name])) if wanted == "best" else wanted
        print_row(
            f"{contest.workload}, {contest.precision}, batch {ours.result['batch_size']}",
            f"{1e3 * step_seconds(ours):.4g} ms",
            f"{peer} {runs[peer].result['version']}: {1e3 * step_seconds(runs[peer]):.4g} ms",
            verdict(step_seconds(runs[peer]) / step_seconds(ours), target),
            f"{memory(ours)} / {memory(runs[peer])}",
            f"{gflops:.0f}, {gflops / ceiling:.0%} of {ceiling:.0f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("data", type=Path, help="the folder that workloads/make_data.c filled")
    parser.add_argument("workloads", nargs="*", help="all, if none is named")
    parser.add_argument("--device", default="cpu", choices=CONTESTS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    known = dict.fromkeys(contest.workload for contest in CONTESTS[options.device])
    if unknown := [name for name in options.workloads if name not in known]:
        parser.error(f"no workload '{unknown[0]}' on {options.device}; choose from {', '.join(known)}")
    if options.device == "cpu":  # JAX has no number of threads, and takes every core that it may
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    print_heading("Workload", "trainer", "Peer", "Ratio", "Memory, ours / peer's", "GFLOP/s, of the ceiling")
    lacks_bf16 = options.device == "cpu" and not processor_has_bf16(options.trainer)
    for contest in CONTESTS[options.device]:
        wanted = contest.workload in options.workloads or not options.workloads
        if wanted and not (contest.precision == "bf16" and lacks_bf16):
            show(contest, take_turns(contest, options), ceiling_gflops(contest.precision, options))
    if lacks_bf16:
        print("\nbf16 is left out: this processor has no instructions that make it faster.")


if __name__ == "__main__":
    main()
