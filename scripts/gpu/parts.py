"""The steps of each part, and the table that ends it."""

import json
import os
import re
import shutil
import sys
import threading
from argparse import Namespace
from pathlib import Path

import bundle
from steps import Runner, Step, execute, using_gpu

# Their large cases are slow under the sanitizer, so each has a process to itself.
HEAVY = ["MatMul", "FC", "Conv", "Attention"]


def native(args: Namespace, name: str, program: str, *words: str) -> Step:
    return Step(name, [str(args.work / program), *words], bundle.settings(args.work))


def ask(step: Step) -> str:
    return execute(step, 30)[1]


def check(args: Namespace, backend: str, operators: list[str]) -> Step:
    chosen = ["--ops", ",".join(operators)] if operators else []
    name = f"check {backend} {operators[0] if operators else ''}{'...' * (len(operators) > 1)}"
    return native(args, name.strip(), "tenon", "devices", "--check", "--backend", backend, *chosen)


def stored(args: Namespace, backend: str) -> list[Step]:
    suites = sorted((args.work / "cases").iterdir())
    folders = {suite.name: sorted(str(model.parent) for model in suite.rglob("model.onnx")) for suite in suites}
    return [native(args, f"cases {backend} {suite}", "worker", "cases", backend, *found) for suite, found in folders.items()]


def tests(args: Namespace, program: str, backend: str, *flags: str) -> list[Step]:
    """Deals a program's tests among a few processes: each has to start the driver."""
    names = re.findall(r"^Test\w+$", ask(native(args, "", program, "-test.list", args.tests)), re.MULTILINE)
    shares = [names[i::3] for i in range(min(len(names), 3))] if (args.work / program).exists() else [[args.tests]]
    return [native(args, f"{program} {backend} {i + 1}", program, "-test.v", "-test.run", f"^({'|'.join(share)})$", *flags)
            for i, share in enumerate(shares)]


def sanitized(args: Namespace) -> list[Step]:
    program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    listed = re.findall(r"^(\w+) +cuda ", ask(native(args, "", "tenon", "ops", "--backend", "cuda")), re.MULTILINE)
    operators = args.ops or sorted(set(listed))
    light = [name for name in operators if name not in HEAVY]
    shares = [[name] for name in operators if name in HEAVY] + [share for share in (light[::2], light[1::2]) if share]
    steps = []
    for tool in args.tools:
        plain = [check(args, "cuda", share) for share in shares or [[]]]
        if tool == "memcheck" and not args.ops:
            plain += stored(args, "cuda")
        prefix = [program, "--tool", tool, "--error-exitcode", "1", "--print-limit", "20"]
        steps += [Step(f"{tool} {step.name}", prefix + step.command, step.environment) for step in plain]
    return steps


def part1(args: Namespace, runner: Runner) -> list[str]:
    steps = []
    for backend in args.backends:
        if "check" in args.steps:
            steps.append(check(args, backend, args.ops))
        if "tests" in args.steps and backend == "cuda":
            steps += tests(args, "cuda.test", backend)
        if "tests" in args.steps:
            steps += tests(args, "gpu.test", backend, "-backend", backend)
        if "cases" in args.steps:
            steps += stored(args, backend)
    if "sanitizer" in args.steps and "cuda" in args.backends:
        steps += sanitized(args)
    runner.run_all(steps, args.jobs)
    return []


def race(args: Namespace, name: str, threads: int, **own: object) -> Step:
    shared = {key: getattr(args, key) for key in ("backends", "batches", "rounds", "turn", "tiny")}
    job = shared | {"work": str(args.work), "profiles": str(args.logs.resolve() / "profiles.log") if args.profile else ""} | own
    command = [sys.executable, "-u", str(Path(__file__).with_name("race.py")), json.dumps(job)]
    return Step(name, command, {"OMP_NUM_THREADS": str(max(threads, 1)), "HF_HUB_OFFLINE": "1"})


def results(runner: Runner, head: str) -> list[str]:
    rows = [line.split("\t")[1:] for outcome in runner.outcomes for line in outcome.lines if line.startswith("result\t")]
    rows = [head.split("|"), *sorted(rows, key=lambda row: [cell.rjust(12) if cell.isdigit() else cell for cell in row])]
    widths = [max(len(row[i]) for row in rows) for i in range(len(rows[0]))]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows] if rows[1:] else []


def part2(args: Namespace, runner: Runner) -> list[str]:
    jobs = [(model, dtype) for model in args.models for dtype in args.dtypes if "models" in args.steps]
    steps = [race(args, f"{model} {dtype}", args.jobs // len(jobs), task="pytorch", model=model, dtype=dtype) for model, dtype in jobs]
    models = threading.Thread(target=runner.run_all, args=(steps, args.jobs))
    table = []
    with using_gpu(args.work, alone=True):
        models.start()  # they export on the CPU meanwhile
        if "gemm" in args.steps and "cuda" in args.backends:
            flags = ["-test.run", "^$", "-test.v", "-test.bench", args.bench, "-test.benchtime", "20x"]
            lines = runner.run(native(args, "gemm", "cuda.test", *flags)).lines
            table = [" ".join(line.split()) for line in lines if "ns/op" in line] or ["No benchmark ran; the log says why."]
    models.join()
    return [*table, "", *results(runner, "model|dtype|batch|backend|Tenon ms|PyTorch ms|ratio|error|PyTorch's|verdict")]


def part3(args: Namespace, runner: Runner) -> list[str]:
    models = [model for model in args.models if model != "decoder"]
    runner.run_all([race(args, f"export {model}", args.jobs // len(models), task="export", model=model) for model in models], args.jobs)
    for cores in args.cores:
        if cores > len(os.sched_getaffinity(0)):
            print(f"The machine has fewer than {cores} cores.")
            continue
        runner.run_all([race(args, f"{model} on {cores} cores", 1, task="ort", model=model, cores=cores) for model in models], 1)
    return results(runner, "model|cores|callers|Tenon ms|ONNX Runtime ms|ratio|error|verdict")


def run(args: Namespace) -> bool:
    args.logs.mkdir(parents=True, exist_ok=True)
    log = args.logs / f"part{args.part}.log"
    with log.open("a") as file:
        for command in ["nvidia-smi"], ["lscpu"]:
            print(ask(Step("", command)), file=file)
    runner = Runner(log, args.seconds, args.step_seconds)
    table = [part1, part2, part3][args.part - 1](args, runner)
    shown = [outcome for outcome in runner.outcomes if args.part == 1 or outcome.verdict != "ok"]
    passed = sum(outcome.verdict == "ok" for outcome in runner.outcomes)
    lines = [outcome.summary() for outcome in sorted(shown, key=lambda outcome: (outcome.verdict != "ok", outcome.name))]
    text = "\n".join([*lines, *table, f"{passed} of {len(runner.outcomes)} steps passed; {log} has all that they printed"])
    with log.open("a") as file:
        print("\n====", text, sep="\n", file=file)
    print(text)
    return 0 < passed == len(runner.outcomes)
