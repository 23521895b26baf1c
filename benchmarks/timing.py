"""How the benchmarks take their measurements."""

import gc
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

MB = 1 << 20


class Row(NamedTuple):
    work: str
    figure: str
    target: str = ""


def ratio_row(work: str, top: float, bottom: float, unit: str, target: str = "") -> Row:
    return Row(work, f"{top / bottom:.2f} ({top:.3g} / {bottom:.3g} {unit})", target)


class Seconds(NamedTuple):
    wall: float
    # Of all threads.
    cpu: float


def timings(contenders: dict[str, Callable[[], Any]], rounds: int) -> dict[str, Seconds]:
    """Medians, taken in turns after one round of warming up. Freeing a result is not timed."""
    times: dict[str, list[Seconds]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            gc.collect()
            wall, cpu = time.perf_counter(), time.process_time()
            result = work()
            times[name].append(Seconds(time.perf_counter() - wall, time.process_time() - cpu))
            del result
    return {
        name: Seconds(*map(statistics.median, zip(*values[1:], strict=True)))
        for name, values in times.items()
    }


def medians(contenders: dict[str, Callable[[], Any]], rounds: int = 11) -> dict[str, float]:
    """CPU seconds, which other work on the machine disturbs least."""
    return {name: seconds.cpu for name, seconds in timings(contenders, rounds).items()}


def both_clocks_row(work: str, top: Seconds, bottom: Seconds, target: str = "") -> Row:
    wall = ratio_row(work, top.wall, bottom.wall, "s")
    return Row(work, f"{wall.figure}; CPU time {top.cpu / bottom.cpu:.2f}", target)


def in_turns(
    contenders: dict[Any, Callable[[], dict[str, float]]], rounds: int = 3
) -> dict[Any, dict[str, float]]:
    """The median of each figure that the contenders measure for themselves."""
    runs = [{name: work() for name, work in contenders.items()} for _ in range(rounds)]
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in runs[0][name]}
        for name in contenders
    }


def alone(work: Callable[..., Any], *args: Any) -> Any:
    """Run in a fresh Python, whose memory holds nothing else. torchlens refuses multiprocessing."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "job")
        file.write_bytes(pickle.dumps((work, args)))
        subprocess.run([sys.executable, "-m", __name__, file], check=True)
        return pickle.loads(file.read_bytes())


if __name__ == "__main__":
    job = Path(sys.argv[1])
    function, arguments = pickle.loads(job.read_bytes())
    job.write_bytes(pickle.dumps(function(*arguments)))
