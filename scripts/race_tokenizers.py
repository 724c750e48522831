"""Prints the rate of text/tokenizer beside that of Hugging Face's tokenizers, on one thread.

Run it in the project's root, with the package `tokenizers` installed. The two take turns, and each
figure is the median of the rounds, in megabytes of text for a second of CPU time.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tokenizers import Encoding, Tokenizer

PASSES = 5


def tenon_pass(binary: Path, tokenizer: Path, texts: Path) -> tuple[float, int]:
    """Returns the CPU seconds and the tokens of one pass over the texts."""
    flags = ["-test.run=^$", "-test.bench=Encode", f"-test.benchtime={PASSES}x", f"-tokenizer={tokenizer}", f"-texts={texts}"]
    env = {**os.environ, "GOMAXPROCS": "1"}
    words = subprocess.run([str(binary), *flags], env=env, check=True, capture_output=True, text=True).stdout.split()
    return float(words[words.index("cpu-ns/op") - 1]) / 1e9, round(float(words[words.index("tokens/op") - 1]))


def reference_pass(encode: Callable[[list[str]], list[Encoding]], texts: list[str]) -> float:
    start = time.process_time()
    for _ in range(PASSES):
        encode(texts)
    return (time.process_time() - start) / PASSES


def race(binary: Path, path: Path, texts: list[str], texts_file: Path, rounds: int) -> list[float]:
    """Returns the median seconds of Tenon, and of the reference with and without offsets."""
    reference = Tokenizer.from_file(str(path))
    reference.no_padding()
    reference.no_truncation()
    want = sum(len(e) for e in reference.encode_batch(texts))  # this also fills its cache of words
    rows = []
    for _ in range(rounds):
        seconds, tokens = tenon_pass(binary, path, texts_file)
        if tokens != want:
            raise SystemExit(f"{path}: Tenon gives {tokens} tokens, and the reference {want}")
        rows.append((seconds, reference_pass(reference.encode_batch, texts), reference_pass(reference.encode_batch_fast, texts)))
    return [statistics.median(column) for column in zip(*rows)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizers", nargs="+", type=Path, help="tokenizer.json files")
    parser.add_argument("--text", nargs="+", type=Path, default=sorted(Path("docs").glob("*.md")), help="each paragraph is a text")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = [paragraph for file in args.text for paragraph in file.read_text(encoding="utf-8").split("\n\n")]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print(f"{len(texts)} texts, {megabytes:.2f} MB\n  Tenon  encode_batch  encode_batch_fast")
    with tempfile.TemporaryDirectory() as folder:
        binary, texts_file = Path(folder, "tokenizer.test"), Path(folder, "texts.json")
        subprocess.run(["go", "test", "-c", "-o", str(binary), "./text/tokenizer"], check=True)
        texts_file.write_text(json.dumps(texts))
        for path in args.tokenizers:
            tenon, batch, fast = (megabytes / seconds for seconds in race(binary, path, texts, texts_file, args.rounds))
            print(f"{tenon:7.1f}  {batch:12.1f}  {fast:17.1f}  {path}", flush=True)


if __name__ == "__main__":
    main()
