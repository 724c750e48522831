"""The prebuilt files: each program and each suite of cases, compressed by itself, beside these scripts."""

import hashlib
import io
import lzma
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LIMIT = 55_000_000
CACHE = Path(os.environ.get("TENON_CACHE", Path.home() / ".cache/tenon-dev"))
PROGRAMS = {
    "tenon": ["build", "./cmd/tenon"],
    "worker": ["build", "./cli/internal/gpuworker"],
    "cuda.test": ["test", "-c", "-vet=off", "./backend/cuda"],
    "gpu.test": ["test", "-c", "-vet=off", "./backend/internal/gpu"],
}


def go(*words: str, **settings: str) -> None:
    environment = os.environ | {"CGO_ENABLED": "0"} | settings
    if subprocess.run(["go", *words], check=False, env=environment, cwd=Path(__file__).resolve().parents[2]).returncode:
        sys.exit(f"go {' '.join(words)} failed, so nothing is packed")


def build(name: str) -> bytes:
    verb, *rest = PROGRAMS[name]
    with tempfile.TemporaryDirectory() as folder:
        go(verb, "-trimpath", "-ldflags=-s -w", "-o", f"{folder}/{name}", *rest, GOOS="linux", GOARCH="amd64")
        return Path(folder, name).read_bytes()


def archive(suite: str) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", dereference=True) as tar:
        tar.add(CACHE / suite, suite)
    return data.getvalue()


def compress(data: bytes, name: str, into: Path, level: int) -> Path:
    """The file's name holds a digest, so what has not changed is neither compressed nor unpacked again."""
    path = into / f"{name}-{hashlib.sha256(data).hexdigest()[:12]}.xz"
    if not path.exists():
        filters = [{"id": lzma.FILTER_X86}] if name in PROGRAMS else []
        path.write_bytes(lzma.compress(data, filters=[*filters, {"id": lzma.FILTER_LZMA2, "preset": level}]))
    return path


def pack(into: Path, programs: list[str], suites: list[str], level: int) -> None:
    go("test", "-trimpath", "-vet=off", "-run", "ThePTXIsOfTheseSources", "./backend/cuda/internal/ptx", TENON_NEED_CUDA="1")
    into.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        pending = [pool.submit(compress, build(name), name, into, level) for name in programs]
        kept = [future.result() for future in pending]
    kept += [Path(shutil.copy(script, into)) for script in Path(__file__).parent.glob("*.py")]
    size = sum(path.stat().st_size for path in kept)
    if size > LIMIT:
        sys.exit(f"the programs take {size} bytes, want at most {LIMIT}; raise --level")
    for suite in suites:
        if not (CACHE / suite).is_dir():
            print(f"{suite} is left out: it is not in {CACHE}")
            continue
        path = compress(archive(suite), f"{suite.replace('/', '_')}.tar", into, 6)
        if size + path.stat().st_size > LIMIT:
            print(f"{suite} is left out: it does not fit")
            continue
        kept.append(path)
        size += path.stat().st_size
    for stale in set(into.glob("*-" + "[0-9a-f]" * 12 + ".xz")) - set(kept):
        stale.unlink()
    print(f"{into} holds {size / 1e6:.1f} MB")


def unpack(source: Path, work: Path) -> None:
    def expand(path: Path) -> None:
        name, done = path.name.rpartition("-")[0], work / f"{path.name.rpartition('-')[0]}.from"
        if done.exists() and done.read_text() == path.name:
            return
        if name.endswith(".tar"):
            with tarfile.open(path) as tar:
                tar.extractall(work / "cases", filter="data")
        else:
            (work / name).write_bytes(lzma.decompress(path.read_bytes()))
            (work / name).chmod(0o755)
        done.write_text(path.name)

    files = list(source.glob("*.xz"))
    if not files:
        sys.exit(f"{source} has no packed files; run the gpu.py that pack puts beside them")
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    if work.stat().st_uid != os.getuid():
        sys.exit(f"{work} is another user's; choose a folder with --work")
    (work / "cases").mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(expand, files))


def settings(work: Path) -> dict[str, str]:
    """What Tenon's programs need to find the cases, the driver and cuBLAS. PyTorch finds its own libraries."""
    wheels = sorted(Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib"))
    folders = [folder for folder in [Path("/usr/local/nvidia/lib64"), *wheels, Path("/usr/local/cuda/lib64")] if folder.is_dir()]
    path = filter(None, [os.environ.get("LD_LIBRARY_PATH"), *map(str, folders)])
    return {"TENON_CACHE": str(work / "cases"), "LD_LIBRARY_PATH": os.pathsep.join(path)}


def shell_settings(work: Path) -> str:
    values = settings(work) | {"PATH": f"{work}{os.pathsep}{os.environ['PATH']}"}
    return "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())
