"""What the checks of `trainer serve` share: running trainer, and a server that ends with its block."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRAINER = Path(os.environ.get("TRAINER", ROOT / "build/trainer")).resolve()
FRUIT = ROOT / "data/samples/fruit.csv"

os.environ["no_proxy"] = "127.0.0.1,localhost"


def trainer(*arguments: object) -> str:
    command = [str(word) for word in (TRAINER, *arguments, "--quiet")]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def fit(config: str, output: Path, *flags: object) -> Path:
    """One of the examples, with its gates taken off."""
    trainer(
        "fit", ROOT / "configs" / config, "--output", output, "--device", "cpu", "--set", "expect=[]", *flags
    )
    return output


def resident_bytes(process: int) -> int:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@dataclass
class Server:
    url: str
    process: int

    @property
    def port(self) -> int:
        return int(self.url.rpartition(":")[2])


@contextmanager
def serving(model: Path, *flags: object) -> Iterator[Server]:
    command = [
        str(word) for word in (TRAINER, "serve", model, "--port", 0, "--device", "cpu", "--quiet", *flags)
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Server(process.stdout.readline().strip(), process.pid)
        finally:
            process.terminate()
    assert process.returncode == 0, f"the server ended with {process.returncode}"
