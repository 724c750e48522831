#!/usr/bin/env python3
"""Checks and times Tenon on a Linux machine with a GPU, which needs no Go and no network.

    scripts/gpu/gpu.py pack                        here: builds dist/gpu, to be copied there
    python3 dist/gpu/gpu.py run 1 --logs FOLDER    there: one part

Part 1 checks the kernels and the stored models, and again under compute-sanitizer. Part 2 times GEMM
beside cuBLAS, and models beside PyTorch. Part 3 times the CPU backend beside ONNX Runtime.
Parts 2 and 3 need torch, torchvision, transformers, onnx and onnxruntime.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import bundle
import parts


def words(text: str) -> list[str]:
    return [word for word in text.split(",") if word]


def numbers(text: str) -> list[int]:
    return [int(word) for word in words(text)]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    shown = argparse.ArgumentDefaultsHelpFormatter
    pack = commands.add_parser("pack", help="build the programs, and compress them with the stored cases", formatter_class=shown)
    pack.add_argument("--into", type=Path, default=Path("dist/gpu"), help="the folder to fill")
    pack.add_argument("--programs", type=words, default=",".join(bundle.PROGRAMS), help="those to pack; parts 2 and 3 need worker, and GEMM cuda.test")
    pack.add_argument("--suites", type=words, default="faults,answers,real,trained", help="folders in $TENON_CACHE, packed as far as they fit")
    pack.add_argument("--level", type=int, default=2, help="of xz for the programs, from 0 (quick) to 9")
    run = commands.add_parser("run", help="run one part, and print a table", formatter_class=shown)
    run.add_argument("part", type=int, choices=[1, 2, 3])
    run.add_argument("--logs", type=Path, required=True, help="the folder for partN.log and profiles.log")
    run.add_argument("--seconds", type=float, default=540, help="what still runs after this time is stopped")
    run.add_argument("--step-seconds", type=float, default=240, help="the same for each step")
    run.add_argument("--steps", type=words, default="check,cases,tests,sanitizer,gemm,models", help="those of parts 1 and 2 to run")
    run.add_argument("--backends", type=words, default="cuda,opencl", help="for parts 1 and 2")
    run.add_argument("--ops", type=words, default=[], help="only these operators, in the check and under the sanitizer")
    run.add_argument("--tools", type=words, default="memcheck,racecheck", help="of compute-sanitizer")
    run.add_argument("--tests", default=".", help="a pattern for the names of Go tests")
    run.add_argument("--bench", default="AgainstCuBLAS", help="a pattern for the benchmarks of backend/cuda")
    run.add_argument("--models", type=words, default="resnet50,bert,decoder", help="part 3 leaves out the decoder")
    run.add_argument("--dtypes", type=words, default="float32,float16", help="for part 2")
    run.add_argument("--batches", type=numbers, default="1,32", help="for part 2")
    run.add_argument("--cores", type=numbers, default="1,2,4,8,16", help="for part 3")
    run.add_argument("--rounds", type=int, default=5, help="the turns that each side takes")
    run.add_argument("--turn", type=float, default=0.1, help="the least seconds in a turn")
    run.add_argument("--profile", action="store_true", help="write the time of each step of each model, in part 2")
    run.add_argument("--tiny", action="store_true", help="use tiny models, and PyTorch on the CPU if need be, to try the script itself")
    run.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many steps run at once")
    unpack = commands.add_parser("unpack", help="only unpack, and print the settings for a shell to eval", formatter_class=shown)
    for command in run, unpack:
        command.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), f"tenon-gpu-{os.getuid()}"), help="for unpacked files and models")
    return parser.parse_args()


def main() -> int:
    args = parse()
    if args.command == "pack":
        bundle.pack(args.into, args.programs, args.suites, args.level)
        return 0
    args.work = args.work.resolve()
    bundle.unpack(Path(__file__).parent, args.work)
    if args.command == "unpack":
        print(bundle.shell_settings(args.work))
        return 0
    return 0 if parts.run(args) else 1


if __name__ == "__main__":
    sys.exit(main())
