#!/usr/bin/env python3
"""Time an imported MobileNetV2: a training step beside PyTorch, and prediction beside ONNX Runtime."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import onnxruntime
from measure import FOLDER, measure, print_heading, print_row, verdict

IMAGES, BATCH_SIZE = 768, 32
RUNTIME_BATCH_SIZES = (1, 4, BATCH_SIZE)


def prepare(trainer: Path, folder: Path) -> None:
    """Writes synthetic images, and the model with random weights as a model file, a config and ONNX."""
    os.environ["KERAS_BACKEND"] = "numpy"
    import keras  # reads that variable as it loads

    keras.applications.MobileNetV2(weights=None, classes=10).save(folder / "model.keras")
    with h5py.File(folder / "images.h5", "w") as out:
        out["x"] = np.random.default_rng(0).integers(256, size=(IMAGES, 224, 224, 3), dtype=np.uint8)
        out["y"] = np.arange(IMAGES) % 10
    flags = ["-o", "model.h5", "--input=x", "--target=y", "--print-config", "--quiet"]
    config = subprocess.check_output([trainer, "import", "model.keras", *flags], cwd=folder)
    (folder / "model.yaml").write_bytes(config)
    measure(trainer, "export", folder / "model.h5", "-o", folder / "model.onnx", "--json")


def runtime_speed(model: Path, batch_size: int, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: np.ones((batch_size, 224, 224, 3), np.float32)}
    session.run(None, feed)
    runs, start = IMAGES // 3 // batch_size, time.perf_counter()
    for _ in range(runs):
        session.run(None, feed)
    return runs * batch_size / (time.perf_counter() - start)


def one_round(trainer: Path, folder: Path, threads: int) -> list[float]:
    """Images a second: our training, PyTorch's, our whole `predict` command, and ONNX Runtime at its best."""
    shared = ["--device", "cpu", "--threads", threads]
    model, images = folder / "model.h5", folder / "images.h5"
    settings = [f"--set=data.train={images}", f"--set=training.batch_size={BATCH_SIZE}"]
    ours = measure(
        trainer, "bench", folder / "model.yaml", *settings, *shared, "--steps=4", "--no-layers", "--json"
    )
    torch = measure(sys.executable, FOLDER / "peers/torch_step.py", "mobilenet", *shared)
    predicted = measure(trainer, "predict", model, images, "-o", folder / "out.csv", *shared, "--json")
    return [
        ours.result["examples_per_second"],
        torch.result["examples_per_second"],
        IMAGES / predicted.seconds,
        max(runtime_speed(folder / "model.onnx", size, threads) for size in RUNTIME_BATCH_SIZES),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prepare(options.trainer, Path(folder))
        rounds = [one_round(options.trainer, Path(folder), options.threads) for _ in range(options.rounds)]
    step, torch, predict, runtime = (statistics.median(speeds) for speeds in zip(*rounds, strict=True))
    print_heading("Images a second", "trainer", "Peer", "Ratio")
    print_row("training", f"{step:.1f}", f"PyTorch: {torch:.1f}", verdict(step / torch, 2))
    print_row("prediction", f"{predict:.0f}", f"ONNX Runtime: {runtime:.0f}", verdict(predict / runtime, 1))


if __name__ == "__main__":
    main()
