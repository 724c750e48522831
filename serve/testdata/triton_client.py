"""Checks the server at the address given, which TestWithTritonsClient starts, with Triton's and Prometheus's clients."""

import itertools
import sys
import unittest
from typing import Any

import numpy as np
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

ADDRESS = sys.argv.pop()
ODD_NAME = 'a "b"\\\n{é}'


def given(datatype: str, x: Any, binary: bool = True) -> list[Any]:
    return [triton.InferInput("x", list(x.shape), datatype).set_data_from_numpy(x, binary_data=binary)]


def extremes(datatype: str) -> Any:
    dtype = np.dtype(triton_to_np_dtype(datatype))
    values: list[Any]
    if datatype == "BYTES":
        values = [b"", b'"data":[1]', "é\n".encode(), b"NaN"]
    elif datatype == "BOOL":
        values = [True, False, False, True]
    elif datatype == "BF16":
        values = [1.5, -(2.0**100), np.inf, np.nan]
    elif dtype.kind == "f":
        floats = np.finfo(dtype)
        values = [0.1, -0.0, floats.max, floats.smallest_subnormal, np.nan, np.inf, -np.inf, 1 / 3]
    else:
        integers = np.iinfo(dtype.name)
        values = [integers.min, integers.max, integers.max - 1, 0]
    return np.array(values, dtype=dtype).reshape(2, -1)


class Protocol(unittest.TestCase):
    def setUp(self) -> None:
        self.client = triton.InferenceServerClient(ADDRESS, concurrency=4)
        self.addCleanup(self.client.close)

    def refused(self, status: str, reason: str, *args: Any, **options: Any) -> None:
        with self.assertRaises(InferenceServerException) as caught:
            self.client.infer(*args, **options)
        self.assertEqual(caught.exception.status(), status)
        self.assertIn(reason, caught.exception.message())

    def test_health_and_metadata(self) -> None:
        self.assertTrue(self.client.is_server_live())
        self.assertTrue(self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("scale", "2"))
        self.assertFalse(self.client.is_model_ready("scale", "4"))
        self.assertFalse(self.client.is_model_ready("absent"))
        self.assertEqual(self.client.get_server_metadata()["extensions"], ["binary_tensor_data", "sequence", "sequence(string_id)"])
        metadata = self.client.get_model_metadata("scale")
        self.assertEqual(metadata["versions"], ["2", "3"])
        self.assertEqual(metadata["inputs"], [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}])

    def test_every_datatype_comes_back_exactly(self) -> None:
        integers = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
        datatypes = ["BOOL", "BYTES", "FP16", "BF16", "FP32", "FP64", *integers]
        for datatype, binary_in, binary_out in itertools.product(datatypes, (True, False), (True, False)):
            if datatype == "BF16" and not binary_in:
                continue  # the client refuses to send it
            with self.subTest(datatype=datatype, binary_in=binary_in, binary_out=binary_out):
                x = extremes(datatype)
                outputs = [triton.InferRequestedOutput("y", binary_data=binary_out)]
                y = self.client.infer(datatype, given(datatype, x, binary_in), outputs=outputs).as_numpy("y")
                self.assertEqual((y.shape, y.dtype), (x.shape, x.dtype))
                if datatype == "BYTES":
                    self.assertEqual([text if binary_out else text.encode() for text in y.flat], list(x.flat))
                else:
                    self.assertEqual(y.tobytes(), x.tobytes())

    def test_empty_tensor(self) -> None:
        for binary in (True, False):
            result = self.client.infer("FP32", given("FP32", np.zeros((0, 3), np.float32), binary))
            self.assertEqual(result.as_numpy("y").shape, (0, 3))

    def test_versions_ids_and_compression(self) -> None:
        x = np.arange(4000, dtype=np.float32).reshape(-1, 2)
        for sent, accepted in itertools.product((None, "gzip", "deflate"), repeat=2):
            result = self.client.infer(
                "scale",
                given("FP32", x),
                model_version="2",
                request_id="é7",
                request_compression_algorithm=sent,
                response_compression_algorithm=accepted,
            )
            np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)
            self.assertEqual([result.get_response()[key] for key in ("id", "model_version")], ["é7", "2"])

    def test_a_response_of_many_pieces(self) -> None:
        x = np.arange(100_000, dtype=np.float32).reshape(-1, 2)
        for binary, accepted in itertools.product((True, False), (None, "gzip")):
            outputs = [triton.InferRequestedOutput("y", binary_data=binary)]
            result = self.client.infer("scale", given("FP32", x), outputs=outputs, response_compression_algorithm=accepted)
            np.testing.assert_array_equal(result.as_numpy("y"), 3 * x)

    def test_sequences(self) -> None:
        def add(key: int | str, x: int, **flags: bool) -> Any:
            return self.client.infer("sum", given("INT64", np.array([[x]])), sequence_id=key, **flags).as_numpy("y").item()

        self.assertEqual([add(5, 1, sequence_start=True), add("a", 3, sequence_start=True)], [1, 3])
        self.assertEqual([add(5, 1), add("a", 3, sequence_end=True)], [2, 6])
        self.refused("400", "sequence_start", "sum", given("INT64", np.array([[1]])), sequence_id="a")

    def test_classifier(self) -> None:
        x = np.array([[0.25, 0.75], [1, 0]], np.float32)
        result = self.client.infer("pets", given("FP32", x))
        self.assertEqual(result.as_numpy("label").tolist(), [1, 0])
        self.assertEqual(result.as_numpy("odds").tolist(), x.tolist())
        self.assertEqual(result.as_numpy("odds.keys").tolist(), [b"cat", b"dog"])

    def test_a_batch_with_a_bad_request(self) -> None:
        pending = [self.client.async_infer("table", given("INT64", np.array([[i]]))) for i in (1, 2, 3, 9)]
        self.assertEqual([request.get_result().as_numpy("y").item() for request in pending[:3]], [10, 20, 30])
        with self.assertRaisesRegex(InferenceServerException, r"\[422\].*Gather"):
            pending[3].get_result()

    def test_refusals(self) -> None:
        x, large = np.ones((1, 2), np.float32), np.zeros((1 << 17, 2), np.float32)
        self.refused("404", 'there is no model "absent"', "absent", given("FP32", x))
        self.refused("400", "want float32[n 2]", "scale", given("FP32", x.T))
        self.refused("400", "not supported", "scale", given("FP32", x), outputs=[triton.InferRequestedOutput("y", class_count=1)])
        self.refused("413", "limit", "scale", given("FP32", large), request_compression_algorithm="gzip")
        self.refused("413", "limit", "scale", given("FP32", large))
        self.refused("413", "limit", "scale", given("FP32", np.tile(large, (32, 1))))  # more than the sockets buffer

    def test_metrics(self) -> None:
        for _ in range(2):
            self.client.infer(ODD_NAME, given("FP32", np.ones((1, 2), np.float32)))
        text = self.client._get("metrics", None, None).read().decode()
        found = {
            (family.type, sample.name, sample.labels.get("code") or sample.labels.get("le")): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.labels.get("model") == ODD_NAME
        }
        self.assertEqual(found["counter", "tenon_requests_total", "200"], 2)
        self.assertEqual(found["gauge", "tenon_requests_in_flight", None], 0)
        self.assertEqual(found["histogram", "tenon_run_duration_seconds_bucket", "+Inf"], 2)
        self.assertEqual(found["histogram", "tenon_batch_requests_bucket", "1"], 2)


if __name__ == "__main__":
    unittest.main()
