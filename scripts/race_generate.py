"""Prints the times of `tenon serve` beside those of ONNX Runtime, on a decoder that optimum or transformers.js exported.

It needs the packages numpy and onnxruntime. Tenon streams completions over loopback; ONNX Runtime runs in this
process, and takes prompts that come together as one batch. The two take turns, on new random tokens in each round.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

# It answers prompts with so many tokens each, and returns the clock's time at the first token and at the last.
Decoder = Callable[[np.ndarray, int], tuple[float, float]]
MEASURES = ("the first token, after 512", "each further token, of 128", "8 clients, of 64 and 128")
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def stream(address: str, count: int, prompt: list[int]) -> list[float]:
    """Returns when each token came."""
    body = {"prompt": prompt, "max_tokens": count, "temperature": 0, "ignore_eos": True, "stream": True}
    with LOOPBACK.open(f"http://{address}/v1/completions", json.dumps(body).encode()) as response:
        times = [time.perf_counter() for line in response if b'"choices"' in line]
    if len(times) != count:
        raise SystemExit(f"the server sent {len(times)} tokens, want {count}")
    return times


def decode_by_tenon(address: str, prompts: np.ndarray, count: int) -> tuple[float, float]:
    with ThreadPoolExecutor(len(prompts)) as clients:
        times = np.array(list(clients.map(partial(stream, address, count), prompts.tolist())))
    return times.min(), times.max()


def decode_by_ort(session: onnxruntime.InferenceSession, prompts: np.ndarray, count: int) -> tuple[float, float]:
    batch, length = prompts.shape
    cache = {port.name: np.empty((batch, port.shape[1], 0, port.shape[3]), np.float32)
             for port in session.get_inputs() if port.name.startswith("past")}
    wanted = ["logits", *(name.replace("past_key_values", "present") for name in cache)]
    tokens, times = prompts, []
    for end in range(length, length + count):
        positions = np.arange(end - tokens.shape[1], end)[None].repeat(batch, 0)
        out = session.run(wanted, {"input_ids": tokens, "position_ids": positions, "attention_mask": np.ones((batch, end), np.int64), **cache})
        tokens, cache = out[0][:, -1].argmax(-1)[:, None], dict(zip(cache, out[1:]))
        times.append(time.perf_counter())
    return times[0], times[-1]


def measure(decode: Decoder, seed: int) -> list[float]:
    """Returns the milliseconds of each of MEASURES."""
    draw = partial(np.random.default_rng(seed).integers, 1000, 30000)
    time.sleep(0.3)  # for the other's threads to stop spinning
    start = time.perf_counter()
    first = decode(draw((1, 512)), 1)[0] - start
    begun, ended = decode(draw((1, 16)), 128)
    start = time.perf_counter()
    together = decode(draw((8, 64)), 128)[1] - start
    return [1e3 * first, 1e3 * (ended - begun) / 127, 1e3 * together]


def listening(server: subprocess.Popen[str]) -> str:
    for line in server.stderr or []:
        if found := re.search(r"msg=listening address=(\S+)", line):
            return found[1]
    raise SystemExit("the server ended before it listened")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", type=Path, help="the command")
    parser.add_argument("folder", type=Path, help="the model's, with 30,000 tokens or more")
    parser.add_argument("--variant", default="q4")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(args.folder / f"onnx/model_{args.variant}.onnx", options)
    command = [args.tenon, "serve", f"model={args.folder}", "--variant", args.variant, "--address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            decoders = [partial(decode_by_tenon, listening(server)), partial(decode_by_ort, session)]
            rounds = [[measure(decode, seed) for decode in decoders] for seed in range(1 + args.rounds)][1:]
        finally:
            server.terminate()
    print(f"| ms | Tenon | ORT {onnxruntime.__version__} | ratio |\n|---|--:|--:|--:|")
    for i, name in enumerate(MEASURES):
        ours, theirs = (statistics.median(r[side][i] for r in rounds) for side in range(2))
        print(f"| {name} | {ours:.4g} | {theirs:.4g} | **{statistics.median(r[0][i] / r[1][i] for r in rounds):.2f}** |")


if __name__ == "__main__":
    main()
