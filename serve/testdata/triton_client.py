"""Checks the servers that TestWithTritonsClient starts, with Triton's clients for both transports and Prometheus's."""

import itertools
import json
import queue
import sys
import unittest
from typing import Any

import gevent.ssl
import grpc
import numpy as np
import tritonclient.grpc as rpc
import tritonclient.http as triton
from google.protobuf import json_format
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

ADDRESS, SECURE_ADDRESS, CERTIFICATE, KEY = sys.argv[1:]
INTEGERS = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
DATATYPES = ["BOOL", "BYTES", "FP16", "BF16", "FP32", "FP64", *INTEGERS]
ODD_NAME = 'a "b"\\\n{é}'


def given(datatype: str, x: Any, binary: bool = True) -> list[Any]:
    return [triton.InferInput("x", list(x.shape), datatype).set_data_from_numpy(x, binary_data=binary)]


def raw(datatype: str, x: Any) -> list[Any]:
    return [rpc.InferInput("x", list(x.shape), datatype).set_data_from_numpy(x)]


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


class Either(unittest.TestCase):
    """What both transports do. A subclass gives the client."""

    client: Any
    # The statuses of what is malformed, has no key and is not there.
    statuses: tuple[str, str, str]

    def inputs(self, datatype: str, x: Any) -> list[Any]:
        raise NotImplementedError

    def ask(self, method: str, *args: str) -> Any:
        """Returns a response as plain values."""
        raise NotImplementedError

    def secure_client(self) -> Any:
        raise NotImplementedError

    def fails(self, status: str, reason: str, call: Any, *args: Any, **options: Any) -> None:
        with self.assertRaises(InferenceServerException) as caught:
            call(*args, **options)
        self.assertEqual(caught.exception.status(), status)
        self.assertIn(reason, caught.exception.message())

    def refused(self, status: str, reason: str, *args: Any, **options: Any) -> None:
        self.fails(status, reason, self.client.infer, *args, **options)

    def test_health_and_metadata(self) -> None:
        self.assertTrue(self.client.is_server_live())
        self.assertTrue(self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("scale", "2"))
        self.assertFalse(self.client.is_model_ready("scale", "4"))
        self.assertFalse(self.client.is_model_ready("absent"))
        self.assertIn("sequence(string_id)", self.ask("get_server_metadata")["extensions"])
        metadata = self.ask("get_model_metadata", "scale")
        self.assertEqual(metadata["versions"], ["2", "3"])
        self.assertEqual(metadata["inputs"], [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}])

    def test_statistics(self) -> None:
        def read() -> list[int]:
            (stats,) = self.ask("get_inference_statistics", "stored")["model_stats"]
            parts = stats["inference_stats"]
            counts = [parts[name].get("count", 0) for name in ("success", "fail", "queue", "compute_infer")]
            return [stats.get("inference_count", 0), stats.get("execution_count", 0), *counts]

        before = read()
        self.client.infer("stored", self.inputs("FP32", np.ones((3, 2), np.float32)))
        self.refused(self.statuses[0], "want the shape", "stored", self.inputs("FP32", np.ones((2, 3), np.float32)))
        self.assertEqual(np.subtract(read(), before).tolist(), [3, 1, 1, 1, 1, 1])
        (stats,) = self.ask("get_inference_statistics", "stored", "1")["model_stats"]
        self.assertEqual(stats["batch_stats"][-1]["batch_size"], 3)
        self.assertGreater(stats["batch_stats"][-1]["compute_infer"]["ns"], 0)
        self.assertIn("pets", [stats["name"] for stats in self.ask("get_inference_statistics")["model_stats"]])

    def test_the_repository(self) -> None:
        def entry() -> list[str]:
            index = self.ask("get_model_repository_index")
            (found,) = [m for m in (index["models"] if isinstance(index, dict) else index) if m["name"] == "stored"]
            return [found["version"], found["state"], found.get("reason", "")]

        self.assertEqual(entry(), ["1", "READY", ""])
        self.client.unload_model("stored")
        self.assertEqual(entry(), ["1", "UNAVAILABLE", "unloaded"])
        self.assertFalse(self.client.is_model_ready("stored"))
        self.fails(self.statuses[0], "only from the repository", self.client.load_model, "stored", config="{}", files={"file:1/model.onnx": b"1"})
        self.fails(self.statuses[2], "has no model", self.client.load_model, "absent")
        self.client.load_model("stored")
        self.assertEqual(self.client.infer("stored", self.inputs("FP32", np.ones((1, 2), np.float32))).as_numpy("y").tolist(), [[2, 2]])

    def test_tls_and_keys(self) -> None:
        client, x = self.secure_client(), self.inputs("FP32", np.ones((1, 2), np.float32))
        self.addCleanup(client.close)
        self.assertTrue(client.is_server_ready())
        self.fails(self.statuses[1], "no API key", client.infer, "m", x)
        self.fails(self.statuses[1], "is wrong", client.get_model_config, "m", headers={"authorization": "Bearer other"})
        self.assertEqual(client.infer("m", x, headers={"authorization": f"Bearer {KEY}"}).as_numpy("y").tolist(), [[2, 2]])

    def test_sequences(self) -> None:
        def add(key: int | str, x: int, **flags: bool) -> Any:
            return self.client.infer("sum", self.inputs("INT64", np.array([[x]])), sequence_id=key, **flags).as_numpy("y").item()

        self.assertEqual([add(5, 1, sequence_start=True), add("a", 3, sequence_start=True)], [1, 3])
        self.assertEqual([add(5, 1), add("a", 3, sequence_end=True)], [2, 6])
        self.refused(self.statuses[0], "sequence_start", "sum", self.inputs("INT64", np.array([[1]])), sequence_id="a")

    def test_classifier(self) -> None:
        x = np.array([[0.25, 0.75], [1, 0]], np.float32)
        result = self.client.infer("pets", self.inputs("FP32", x))
        self.assertEqual(result.as_numpy("label").tolist(), [1, 0])
        self.assertEqual(result.as_numpy("odds").tolist(), x.tolist())
        self.assertEqual(result.as_numpy("odds.keys").tolist(), [b"cat", b"dog"])


class OverGRPC(Either):
    statuses = ("StatusCode.INVALID_ARGUMENT", "StatusCode.UNAUTHENTICATED", "StatusCode.NOT_FOUND")

    def setUp(self) -> None:
        self.client = rpc.InferenceServerClient(ADDRESS)
        self.addCleanup(self.client.close)

    def inputs(self, datatype: str, x: Any) -> list[Any]:
        return raw(datatype, x)

    def ask(self, method: str, *args: str) -> Any:
        def with_numbers(value: Any, key: str = "") -> Any:  # which this JSON has as strings
            if isinstance(value, dict):
                return {name: with_numbers(item, name) for name, item in value.items()}
            if isinstance(value, list):
                return [with_numbers(item, key) for item in value]
            return int(value) if key.endswith(("shape", "count", "batch_size")) or key == "ns" else value

        return with_numbers(getattr(self.client, method)(*args, as_json=True))

    def secure_client(self) -> Any:
        return rpc.InferenceServerClient(SECURE_ADDRESS, ssl=True, root_certificates=CERTIFICATE)

    def test_the_config_is_the_same_by_both_transports(self) -> None:
        with triton.InferenceServerClient(ADDRESS) as other:
            for name in ("stored", "configured", "pets", "table", "sum"):
                by_http = json_format.Parse(json.dumps(other.get_model_config(name)), model_config_pb2.ModelConfig())
                self.assertEqual(self.client.get_model_config(name).config, by_http)
        config = self.client.get_model_config("configured").config
        self.assertEqual((config.name, config.backend, config.max_batch_size), ("configured", "onnxruntime", 1))
        self.assertEqual((config.output[0].dims, config.sequence_batching.state[0].initial_state[0].zero_data), ([1], True))

    def test_every_datatype_comes_back_exactly(self) -> None:
        for datatype in DATATYPES:
            with self.subTest(datatype=datatype):
                x = extremes(datatype)
                y = self.client.infer(datatype, raw(datatype, x), outputs=[rpc.InferRequestedOutput("y")]).as_numpy("y")
                self.assertEqual((y.shape, y.dtype), (x.shape, x.dtype))
                self.assertEqual(*[list(t.flat) if datatype == "BYTES" else t.tobytes() for t in (y, x)])
        self.assertEqual(self.client.infer("FP32", raw("FP32", np.zeros((0, 3), np.float32))).as_numpy("y").shape, (0, 3))

    def test_typed_contents(self) -> None:
        fields = {name: name.lower() if name.endswith("64") else name.lower().rstrip("123468") for name in INTEGERS}
        fields |= {name: name.lower() for name in ("BOOL", "BYTES", "FP32", "FP64")}
        with grpc.insecure_channel(ADDRESS) as channel:
            for datatype, field in fields.items():
                with self.subTest(datatype=datatype):
                    x, request = extremes(datatype), service_pb2.ModelInferRequest(model_name=datatype)
                    contents = request.inputs.add(name="x", datatype=datatype, shape=x.shape).contents
                    getattr(contents, f"{field}_contents").extend(x.flatten().tolist())
                    y = rpc.InferResult(service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)).as_numpy("y")
                    self.assertEqual(*[t.tolist() if datatype == "BYTES" else t.tobytes() for t in (y, x)])

    def test_versions_ids_and_compression(self) -> None:
        x = np.arange(200_000, dtype=np.float32).reshape(-1, 2)
        for sent in (None, "gzip", "deflate"):
            result = self.client.infer("scale", raw("FP32", x), "2", request_id="é7", compression_algorithm=sent, client_timeout=600)
            np.testing.assert_array_equal(result.as_numpy("y"), 2 * x)
            self.assertEqual((result.get_response().id, result.get_response().model_version), ("é7", "2"))

    def test_a_stream(self) -> None:
        answers: queue.Queue[Any] = queue.Queue()
        self.client.start_stream(lambda result, error: answers.put(error or result))
        for i, x in enumerate([1, 2, 9, 3]):
            flags = {"sequence_start": i == 0, "sequence_end": i == 3}
            self.client.async_stream_infer("sum", raw("INT64", np.array([[x]])), request_id=str(i), sequence_id=2**63 - 1, **flags)
        first, second, failed, last = [answers.get(timeout=600) for _ in range(4)]
        self.client.stop_stream()
        self.assertEqual([(r.get_response().id, r.as_numpy("y").item()) for r in (first, second, last)], [("0", 1), ("1", 3), ("3", 6)])
        self.assertIn("Gather", failed.message())
        self.assertTrue(last.get_response().parameters["triton_final_response"].bool_param)
        self.assertTrue(answers.empty())

    def test_grpcs_health_check(self) -> None:
        with grpc.insecure_channel(ADDRESS) as channel:
            serving = b"\x08\x01"
            self.assertEqual(channel.unary_unary("/grpc.health.v1.Health/Check")(b""), serving)
            self.assertEqual(next(channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")), serving)

    def test_refusals(self) -> None:
        x, large = np.ones((1, 2), np.float32), np.zeros((1 << 22, 2), np.float32)
        self.refused("StatusCode.NOT_FOUND", 'there is no model "é 100%"', "é 100%", raw("FP32", x))
        self.refused(self.statuses[0], "not supported", "scale", raw("FP32", x), outputs=[rpc.InferRequestedOutput("y", class_count=1)])
        self.refused("StatusCode.RESOURCE_EXHAUSTED", "limit", "scale", raw("FP32", large))
        self.refused("StatusCode.RESOURCE_EXHAUSTED", "limit", "scale", raw("FP32", large), compression_algorithm="gzip")
        self.refused("StatusCode.DEADLINE_EXCEEDED", "", "table", raw("INT64", np.array([[1]])), client_timeout=0.05)
        self.fails("StatusCode.UNIMPLEMENTED", "no method", self.client.get_system_shared_memory_status)


class OverHTTP(Either):
    statuses = ("400", "401", "404")

    def setUp(self) -> None:
        self.client = triton.InferenceServerClient(ADDRESS, concurrency=4)
        self.addCleanup(self.client.close)

    def inputs(self, datatype: str, x: Any) -> list[Any]:
        return given(datatype, x)

    def ask(self, method: str, *args: str) -> Any:
        return getattr(self.client, method)(*args)

    def secure_client(self) -> Any:
        def trusting(**_: Any) -> Any:
            return gevent.ssl.create_default_context(cafile=CERTIFICATE)

        return triton.InferenceServerClient(SECURE_ADDRESS, ssl=True, ssl_context_factory=trusting)

    def test_every_datatype_comes_back_exactly(self) -> None:
        for datatype, binary_in, binary_out in itertools.product(DATATYPES, (True, False), (True, False)):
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
    unittest.main(argv=sys.argv[:1], defaultTest=["OverHTTP", "OverGRPC"])
