"""Checks exported cases with ONNX's checker, and runs them in ONNX Runtime against their stored answers.

    TENON_EXPORTS=FOLDER go test ./onnx -run 'TestExport'
    python scripts/check_exports.py FOLDER

A case that ONNX Runtime cannot get right from the original file either is counted apart.
"""

import collections
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import onnx
from onnx import numpy_helper


def read(path: Path, declared: onnx.TypeProto) -> Any:
    data = path.read_bytes()
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def compare(got: Any, want: Any) -> None:
    if isinstance(want, list):
        for pair in zip(got, want, strict=True):
            compare(*pair)
    elif want is None or want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
    else:
        relative, absolute = (1e-2, 2e-3) if want.dtype == np.float16 else (1e-3, 1e-5)
        np.testing.assert_allclose(got, want, rtol=relative, atol=absolute, strict=True)


def failure(case: Path) -> str:
    """Returns why ONNX Runtime does not give the case's answers, or nothing if it does."""
    try:
        graph, data = onnx.load(case / "model.onnx").graph, case / "test_data_set_0"
        weights = {weight.name for weight in graph.initializer}
        inputs = [port for port in graph.input if port.name not in weights]
        feeds = {port.name: read(data / f"input_{i}.pb", port.type) for i, port in enumerate(inputs)}
        results = onnxruntime.InferenceSession(case / "model.onnx").run(None, feeds)
        for i, port in enumerate(graph.output):
            compare(results[i], read(data / f"output_{i}.pb", port.type))
    except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors have no base class of their own
        return " ".join(str(error).split()) or repr(error)
    return ""


def main(folder: Path) -> None:
    onnxruntime.set_default_logger_severity(4)
    cache = Path(os.environ.get("TENON_CACHE", Path.home() / ".cache" / "tenon-dev"))
    suites = [cache / suite for suite in ("onnx", "real", "faults")]
    originals = {model.parent.name: model.parent for suite in suites for model in suite.rglob("model.onnx")}
    counts: collections.Counter[str] = collections.Counter()
    for case in sorted(folder.iterdir()):
        try:
            onnx.checker.check_model(case / "model.onnx", full_check=True)
            counts["pass the checker"] += 1
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            counts["fail the checker"] += 1
            print(f"{case.name}: checker: {str(error).strip()[:200]}")
        if not (reason := failure(case)):
            counts["run correctly"] += 1
        elif case.name in originals and failure(originals[case.name]):
            counts["fail, as their originals do"] += 1
        else:
            counts["fail"] += 1
            print(f"{case.name}: {reason[:200]}")
    for outcome, count in counts.items():
        print(count, outcome)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
