"""Runs commands within a time limit, logs all that they print, and keeps a line about each."""

import contextlib
import fcntl
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

TROUBLE = re.compile(r"^\s*(--- )?FAIL\b.|^panic: |^fatal error: |^SIG[A-Z]+: |^\w*Error: |^=+ (Invalid|Error|Program hit)")


@dataclass
class Step:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)


@dataclass
class Outcome:
    name: str
    verdict: str
    seconds: float = 0
    lines: list[str] = field(default_factory=list)

    def summary(self) -> str:
        trouble = [line for line in self.lines if TROUBLE.search(line)] if self.verdict != "ok" else []
        note = (trouble or self.lines[-1:] or [""])[0].strip()[:150]
        more = f" (and {len(trouble) - 1} more)" if len(trouble) > 1 else ""
        return f"{self.verdict:8}{self.seconds:4.0f} s  {self.name}: {note}{more}"


class Runner:
    def __init__(self, log: Path, seconds: float, step_seconds: float) -> None:
        self.log, self.step_seconds = log, step_seconds
        self.deadline = time.monotonic() + seconds
        self.outcomes: list[Outcome] = []
        self.mutex = threading.Lock()

    def run(self, step: Step) -> Outcome:
        start = time.monotonic()
        limit = min(self.step_seconds, self.deadline - start)
        outcome = Outcome(step.name, "NOT RUN")
        if limit > 0:
            verdict, text = execute(step, limit)
            outcome = Outcome(step.name, verdict, time.monotonic() - start, text.strip().splitlines())
        with self.mutex, self.log.open("a") as log:
            print(f"\n==== {step.name}: {outcome.verdict} in {outcome.seconds:.0f} s\n$", *step.command, file=log)
            print(*outcome.lines, sep="\n", file=log)
            self.outcomes.append(outcome)
        return outcome

    def run_all(self, steps: list[Step], at_once: int) -> list[Outcome]:
        with ThreadPoolExecutor(max(at_once, 1)) as pool:
            return list(pool.map(self.run, steps))


def execute(step: Step, limit: float) -> tuple[str, str]:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            process = subprocess.Popen(step.command, env=os.environ | step.environment, stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=subprocess.STDOUT, process_group=0)
        except OSError as error:
            return "FAIL", str(error)
        try:
            verdict = "FAIL" if process.wait(limit) else "ok"
        except subprocess.TimeoutExpired:
            verdict = "TIMEOUT"
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its children too
        process.wait()
        output.seek(0)
        return verdict, output.read()


@contextlib.contextmanager
def using_gpu(work: Path, alone: bool) -> Iterator[None]:
    """Processes load and warm up side by side, but one that times has the GPU to itself."""
    with (work / "gpu.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
