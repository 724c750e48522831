"""Compares `tenon quantize` with ONNX Runtime's quantisers on cases in ONNX's test layout, and prints a Markdown table.

    python scripts/compare_quantizers.py CASE:MODE...

MODE is dynamic, static or int4. Both calibrate on the case's first data set, and errors are over all of its sets.
ONNX Runtime's int8 has a scale for each channel and 7-bit weights, and its int4 symmetric blocks of 32, as Tenon's have.
"""

import argparse
import logging
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import onnx
from onnx import numpy_helper

Array: TypeAlias = NDArray[Any]
Feed = dict[str, Array]
Outputs = list[list[Array]]  # by data set, then by output

HEAD = """| model | mode | MB | ORT's | error | ORT's | error in ORT | same class | ORT's | CPU seconds | ORT's |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"""


def numbered(folder: Path, side: str) -> list[Path]:
    return sorted(folder.glob(f"{side}_*.pb"), key=lambda path: int(path.stem.rpartition("_")[2]))


def read(paths: list[Path]) -> list[Array]:
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def feeds_of(model: Path, sets: list[Path]) -> list[Feed]:
    names = [port.name for port in onnxruntime.InferenceSession(model).get_inputs()]
    return [dict(zip(names, read(numbered(folder, "input")))) for folder in sets]


def run_in_ort(model: Path, feeds: list[Feed]) -> Outputs:
    session = onnxruntime.InferenceSession(model)
    return [session.run(None, feed) for feed in feeds]


def run_in_tenon(tenon: str, model: Path, sets: list[Path]) -> Outputs:
    outputs = []
    for folder in sets:
        results = model.parent / f"results_{folder.name}"
        subprocess.run([tenon, "run", model, *numbered(folder, "input"), "--output", results], check=True, stdout=subprocess.DEVNULL)
        outputs.append(read(numbered(results, "output")))
    return outputs


def quantize_in_ort(model: Path, output: Path, mode: str, feed: Feed) -> None:
    class Reader(quantization.CalibrationDataReader):
        left = iter([feed])

        def get_next(self) -> Feed | None:
            return next(self.left, None)

    if mode == "dynamic":
        quantization.quantize_dynamic(model, output, per_channel=True, reduce_range=True)
    elif mode == "static":
        quantization.quantize_static(model, output, Reader(), per_channel=True, reduce_range=True,
                                     activation_type=quantization.QuantType.QUInt8)
    else:
        quantizer = MatMulNBitsQuantizer(onnx.load(model), block_size=32, is_symmetric=True, accuracy_level=4)
        quantizer.process()
        onnx.save(quantizer.model.model, output)


def cpu_seconds(work: Callable[[], object]) -> float:
    def used() -> float:
        return sum(usage.ru_utime + usage.ru_stime
                   for usage in map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)))

    before = used()
    work()
    return used() - before


def error(got: Outputs, want: Outputs) -> str:
    """The relative L2 distance of the worst output."""
    def joined(outputs: Outputs, k: int) -> Array:
        return np.concatenate([row[k].ravel() for row in outputs]).astype(np.float64)

    distances = [np.linalg.norm(joined(got, k) - joined(want, k)) / np.linalg.norm(joined(want, k)) for k in range(len(want[0]))]
    return f"{max(distances):.3g}"


def same_class(got: Outputs, want: Outputs) -> str:
    """How many rows of the first output keep the place of their largest element."""
    same = np.concatenate([np.ravel(a[0].argmax(-1) == b[0].argmax(-1)) for a, b in zip(got, want)])
    return f"{same.sum()}/{same.size}"


def new_case(folder: Path, data_set: Path) -> Path:
    """Makes a folder that bench/peer can time, and returns the place of its model."""
    shutil.copytree(data_set, folder / data_set.name, dirs_exist_ok=True)
    return folder / "model.onnx"


def compare(tenon: str, case: Path, mode: str, folder: Path) -> list[str]:
    model, sets = case / "model.onnx", sorted(case.glob("test_data_set_*"))
    ours, theirs = (new_case(folder / f"{case.name}_{mode}_{side}", sets[0]) for side in ("tenon", "ort"))
    feeds = feeds_of(model, sets)
    want = run_in_ort(model, feeds)
    flags = {"dynamic": ["--to", "int8"], "static": ["--to", "int8", "--calibrate"], "int4": ["--to", "int4"]}[mode]
    command = [tenon, "quantize", str(model), *flags, "--output", str(ours), str(sets[0])]
    our_seconds = cpu_seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    onnx.checker.check_model(ours, full_check=True)
    got = run_in_tenon(tenon, ours, sets)
    their_size = their_error = their_classes = their_seconds = "fails"
    try:
        seconds = cpu_seconds(lambda: quantize_in_ort(model, theirs, mode, feeds[0]))
        rival = run_in_ort(theirs, feeds)
    except Exception as failure:  # noqa: BLE001 - its exceptions share no other base
        logging.getLogger(__name__).error("ONNX Runtime on %s: %s", case.name, failure)
    else:
        their_size, their_seconds = f"{theirs.stat().st_size / 1e6:.3g}", f"{seconds:.1f}"
        their_error, their_classes = error(rival, want), same_class(rival, want)
    return [case.name, mode, f"{ours.stat().st_size / 1e6:.3g}", their_size, error(got, want), their_error,
            error(run_in_ort(ours, feeds), want), same_class(got, want), their_classes, f"{our_seconds:.1f}", their_seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", metavar="CASE:MODE")
    parser.add_argument("--tenon", default="tenon", help="the command")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the quantised models in DIR, as cases")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    print(HEAD)
    with tempfile.TemporaryDirectory() as temporary:
        for item in options.cases:
            case, _, mode = item.rpartition(":")
            if mode not in ("dynamic", "static", "int4"):
                parser.error(f"{item} has the mode {mode!r}, want dynamic, static or int4")
            folder = options.keep or Path(temporary)
            print("|", " | ".join(compare(options.tenon, Path(case), mode, folder)), "|", flush=True)


if __name__ == "__main__":
    main()
