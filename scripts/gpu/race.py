"""Times one model in Tenon and in a rival, which take turns. parts.py starts it, with its job as JSON.

On both sides a run starts with inputs in ordinary host memory, and ends with its result there. A decoder's
cache stays with the runtime. A ratio is the median over the rounds of Tenon's time over the rival's: below 1, Tenon wins.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import bundle
import numpy as np
from steps import using_gpu

Feed = dict[str, np.ndarray]
Turn = Callable[[float], float]  # runs for at least so many seconds, and returns those of one run
START = time.monotonic()


def note(text: str) -> None:
    print(f"{time.monotonic() - START:5.1f} s: {text}")


class Worker:
    """Tenon in a process of its own. After a failure it takes no more turns."""

    def __init__(self, job: SimpleNamespace, backend: str, feedback: dict[str, str]) -> None:
        self.backend, self.output = backend, job.folder / f"{backend}.npy"
        self.request: dict[str, Any] = {"Feedback": feedback}
        self.process = subprocess.Popen([job.work / "worker", "time", backend, job.file], text=True, bufsize=1,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | bundle.settings(job.work))

    def ask(self, **more: object) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        try:
            print(json.dumps(self.request | more), file=self.process.stdin)
            return json.loads(self.process.stdout.readline())
        except (OSError, ValueError):
            return {"Seconds": float("nan"), "Profile": "the worker has ended"}

    def turn(self, seconds: float) -> float:
        return self.ask(Seconds=seconds)["Seconds"]

    def warm(self) -> None:
        """The first run binds, and the second records a device's work for later ones to replay."""
        self.turn(0)
        self.turn(0)

    def error(self, want: np.ndarray) -> float:
        self.output.unlink(missing_ok=True)
        self.ask(Output=str(self.output))
        return relative_error(np.load(self.output), want) if self.output.exists() else float("nan")


def relative_error(got: np.ndarray, want: np.ndarray) -> float:
    return float(np.linalg.norm(got.astype(np.float32) - want) / np.linalg.norm(want)) if got.shape == want.shape else float("nan")


def store(job: SimpleNamespace, batch: int, steps: list[Feed]) -> list[str]:
    folders = [job.folder / f"batch{batch}_step{i}" for i in range(len(steps))]
    for folder, feed in zip(folders, steps):
        folder.mkdir(exist_ok=True)
        for i, values in enumerate(feed.values()):
            np.save(folder / f"input_{i}.npy", values)
    return [str(folder) for folder in folders]


def repeat(one_pass: Callable[[], tuple[int, float]], callers: int, seconds: float) -> float:
    """A turn, as the worker takes one. A pass returns how many runs it timed, and how long they took."""
    def call(_: int) -> float:
        passes = [one_pass()]
        while time.perf_counter() < end:
            passes.append(one_pass())
        return sum(runs for runs, _ in passes) / sum(elapsed for _, elapsed in passes)

    end = time.perf_counter() + seconds
    if callers == 1:
        return 1 / call(0)
    with ThreadPoolExecutor(callers) as pool:
        return 1 / sum(pool.map(call, range(callers)))


def compete(job: SimpleNamespace, ours: list[Turn], rival: Turn, rest: float) -> list[list[str]]:
    """Returns Tenon's time, the rival's and the ratio, for each of ours. In a rest, spinning threads go to sleep."""
    def take(turn: Turn) -> float:
        time.sleep(rest)
        return turn(job.turn)

    rounds = [[take(turn) for turn in [*ours, rival]] for _ in range(job.rounds)]
    theirs = median(times[-1] for times in rounds)
    return [[f"{1e3 * median(times[i] for times in rounds):.3f}", f"{1e3 * theirs:.3f}",
             f"{median(times[i] / times[-1] for times in rounds):.2f}"] for i in range(len(ours))]


def report(passed: bool, *cells: object) -> bool:
    print("result", *cells, "ok" if passed else "WRONG", sep="\t")
    return passed


def beside_pytorch(job: SimpleNamespace) -> bool:
    import networks
    import torch

    def eager(network: networks.Network, steps: list[Feed]) -> tuple[np.ndarray, int, float]:
        state, start = None, time.perf_counter()
        with torch.inference_mode():
            for i, feed in enumerate(steps):
                if i == 1:
                    start = time.perf_counter()
                y, state = network.step([torch.from_numpy(values).to(device) for values in feed.values()], state)
                result = y.cpu()
        return result.numpy(), max(len(steps) - 1, 1), time.perf_counter() - start

    def timed(steps: list[Feed]) -> tuple[int, float]:
        return eager(network, steps)[1:]

    device = "cpu" if job.tiny and not torch.cuda.is_available() else "cuda"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    exact = networks.make(job.model, job.tiny)
    network = networks.narrowed(exact) if job.dtype == "float16" else exact
    note(f"made, with PyTorch {torch.__version__}")
    networks.export(network, job.dtype, job.file)
    note("exported")
    network.quicken(job.dtype)
    workers: list[Worker] = []
    passed = True
    for batch in job.batches:
        steps = network.steps(batch, job.dtype)
        with using_gpu(job.work, alone=False):
            workers = workers or [Worker(job, backend, network.feedback) for backend in job.backends]
            for worker in workers:
                worker.request["Steps"] = store(job, batch, steps)
            with ThreadPoolExecutor() as pool:
                pool.map(Worker.warm, workers)
                want = eager(exact.to(device), exact.steps(batch, "float32"))[0]
                own = relative_error(eager(network.to(device), steps)[0], want)
            errors = [worker.error(want) for worker in workers]
        note(f"batch {batch} is warm")
        with using_gpu(job.work, alone=True):
            rows = compete(job, [worker.turn for worker in workers], partial(repeat, partial(timed, steps), 1), rest=0)
            # Errors are relative L2, against PyTorch in float32.
            bound = max(2 * own, 1e-3) if job.dtype == "float16" else 1e-4
            for worker, row, error in zip(workers, rows, errors):
                passed &= report(error <= bound, job.model, job.dtype, batch, worker.backend, *row, f"{error:.1e}", f"{own:.1e}")
            for worker in workers if job.profiles else []:
                with open(job.profiles, "a") as file:
                    print(f"==== {job.model} {job.dtype}, batch {batch}, {worker.backend}\n{worker.ask(Profile=True)['Profile']}", file=file)
        note(f"batch {batch} is timed")
    return passed


def export(job: SimpleNamespace) -> bool:
    import networks

    network = networks.make(job.model, job.tiny)
    networks.export(network, job.dtype, job.file)
    store(job, 1, network.steps(1, job.dtype))
    return True


def take_cores(count: int) -> None:
    """Confines this process and its children to so many processors, of different cores as far as there are any."""
    def is_second_thread(cpu: int) -> bool:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return siblings.exists() and int(siblings.read_text().replace("-", ",").split(",")[0]) != cpu

    os.sched_setaffinity(0, sorted(sorted(os.sched_getaffinity(0)), key=is_second_thread)[:count])


def beside_ort(job: SimpleNamespace) -> bool:
    take_cores(job.cores)
    import onnxruntime

    def timed(session: Any, feed: Feed) -> tuple[int, float]:
        start = time.perf_counter()
        session.run(None, feed)
        return 1, time.perf_counter() - start

    folder, worker, passed = job.folder / "batch1_step0", Worker(job, "cpu", {}), True
    for callers in sorted({1, job.cores}):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.cores // callers
        session = onnxruntime.InferenceSession(job.file, options, providers=["CPUExecutionProvider"])
        feed = {port.name: np.load(folder / f"input_{i}.npy") for i, port in enumerate(session.get_inputs())}
        worker.request |= {"Steps": [str(folder)], "Callers": callers}
        rival = partial(repeat, partial(timed, session, feed), callers)
        error = worker.error(session.run(None, feed)[0])
        rival(0)
        [row] = compete(job, [worker.turn], rival, rest=0.1)
        passed &= report(error <= 1e-4, job.model, job.cores, callers, *row, f"{error:.1e}")
    return passed


def main() -> int:
    job = SimpleNamespace(**{"dtype": "float32"} | json.loads(sys.argv[1]))
    job.work = Path(job.work)
    job.folder = job.work / "models" / f"{job.model}_{job.dtype}{'_tiny' * job.tiny}"
    job.file = job.folder / "model.onnx"
    job.folder.mkdir(parents=True, exist_ok=True)
    return 0 if {"pytorch": beside_pytorch, "export": export, "ort": beside_ort}[job.task](job) else 1


if __name__ == "__main__":
    sys.exit(main())
