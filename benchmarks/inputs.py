"""Seeded inputs, and the checks that an output is the right one for them."""

import filecmp
import gzip
import itertools
import math
import pickle
import shutil
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

RECORD_BYTES = 100
_SEED = 1


class WrongOutput(Exception):
    pass


def text(rng: np.random.Generator) -> Iterator[bytes]:
    """Lines of 12 words, Zipf-distributed over a vocabulary of 200,000."""
    size = 200_000
    lengths = np.clip(np.log2(np.arange(size) + 2) / 2 + rng.integers(1, 4, size), 1, 14)
    spellings = [rng.integers(97, 123, n, dtype=np.uint8).tobytes() for n in lengths.astype(int)]
    words = np.array(spellings, dtype=object)
    cumulative = np.cumsum(1 / np.arange(1, size + 1))
    while True:
        picks = np.searchsorted(cumulative, rng.random((12_000, 12)) * cumulative[-1])
        yield from (b" ".join(line) + b"\n" for line in words[picks].tolist())


def records(rng: np.random.Generator) -> Iterator[bytes]:
    """100-byte records of random bytes; the first 10 are the key."""
    while True:
        yield rng.bytes(10_000 * RECORD_BYTES)


def marks(rng: np.random.Generator) -> Iterator[bytes]:
    """`key,number` lines over a million uniform keys."""
    while True:
        keys, numbers = rng.integers(0, 1_000_000, 70_000), rng.integers(0, 101, 70_000)
        pairs = zip(keys.tolist(), numbers.tolist(), strict=True)
        yield b"".join(b"user%d,%d\n" % pair for pair in pairs)


def real_text(rng: np.random.Generator) -> Iterator[bytes]:
    """The standard library's sources, less the lines with a control character or a tab.

    That leaves the space as the only white space, on which every system's idea of a word agrees.
    """
    sources = Path(sysconfig.get_path("stdlib")).rglob("*.py")
    for path in itertools.cycle(sorted(it for it in sources if "site-packages" not in it.parts)):
        lines = path.read_bytes().decode(errors="surrogateescape").split("\n")
        yield "".join(f"{line}\n" for line in lines if line.isprintable()).encode()


def distinct_words(rng: np.random.Generator) -> Iterator[bytes]:
    """Lines of 12 words, each of 64 random bits."""
    while True:
        yield rng.bytes(12 * 8).hex(" ", 8).encode() + b"\n"


def long_values(rng: np.random.Generator) -> Iterator[bytes]:
    """`key,value` lines over 16 keys, with values of a megabyte."""
    while True:
        yield f"key{rng.integers(16)},{rng.bytes(500_000).hex()}\n".encode()


def make(
    folder: Path, kind: Callable[[np.random.Generator], Iterator[bytes]], megabytes: float
) -> Path:
    """The file, written on first use."""
    path = folder / f"{kind.__name__}-{megabytes:g}mb"
    if not path.exists():
        partial = folder / "partial"
        with partial.open("wb") as file:
            written = 0
            for chunk in kind(np.random.default_rng(_SEED)):
                written += file.write(chunk)
                if written >= megabytes * 1e6:
                    break
        partial.replace(path)
    return path


def scatter(source: Path, count: int, *, gzipped: bool = False) -> Path:
    """A folder that has the source's lines in that many files, written on first use."""
    suffix = ".gz" if gzipped else ".txt"
    folder = source.with_name(f"{source.name}-in-{count}{suffix.replace('.', '-')}")
    if not folder.exists():
        partial = source.with_name("partial-folder")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        lines = source.read_bytes().splitlines(keepends=True)
        for number in range(count):
            content = b"".join(lines[number::count])
            packed = gzip.compress(content, 6, mtime=0) if gzipped else content
            (partial / f"{number}{suffix}").write_bytes(packed)
        partial.replace(folder)
    return folder


def word_counts(source: Path) -> dict[bytes, float]:
    counts: Counter[bytes] = Counter()
    with source.open("rb") as file:
        while lines := file.readlines(2**22):
            counts.update(b"".join(lines).split())
    return dict(counts)


def averages(source: Path) -> dict[bytes, float]:
    totals: dict[bytes, list[int]] = {}
    with source.open("rb") as file:
        for line in file:
            key, number = line.split(b",")
            total = totals.setdefault(key, [0, 0])
            total[0] += int(number)
            total[1] += 1
    return {key: total / count for key, (total, count) in totals.items()}


def check_table(model: Callable[[Path], dict[bytes, float]], source: Path, output: Path) -> None:
    """The output's `key<TAB>number` lines must be the model's answer, each once."""
    saved = source.with_name(f"{source.name}.{model.__name__}")
    if not saved.exists():
        saved.write_bytes(pickle.dumps(model(source)))
    expected = pickle.loads(saved.read_bytes())
    for part in _parts(output):
        for line in part.read_bytes().splitlines():
            key, number = line.rsplit(b"\t", 1)
            if not math.isclose(expected.pop(key, math.nan), float(number), rel_tol=1e-12):
                raise WrongOutput(f"{part} has {line!r}")
    if expected:
        raise WrongOutput(f"{output} lacks {len(expected)} keys")


def check_same(original: Path, copy: Path) -> None:
    """Of a file, or of each file in a folder."""
    if original.is_dir():
        for path in original.iterdir():
            check_same(path, copy / path.name)
    elif not filecmp.cmp(original, copy, shallow=False):
        raise WrongOutput(f"{copy} differs from {original}")


def check_sorted(source: Path, output: Path) -> None:
    """The parts, end to end, must be the input's records in key order."""
    last_key, fingerprint = b"", 0
    for chunk in _record_chunks(_parts(output)):
        keys = np.ascontiguousarray(chunk[:, :10]).view("S10").ravel()
        if keys[0] < last_key or (keys[1:] < keys[:-1]).any():
            raise WrongOutput(f"{output} is out of order")
        last_key = keys[-1]
        fingerprint += _fingerprint(chunk)
    if fingerprint % 2**64 != _file_fingerprint(source):
        raise WrongOutput(f"{output} does not hold the records of {source}")


def _parts(output: Path) -> list[Path]:
    if output.is_file():
        return [output]
    return sorted(path for path in output.iterdir() if not path.name.startswith(("_", ".")))


def _record_chunks(files: Iterable[Path]) -> Iterator[np.ndarray]:
    for path in files:
        with path.open("rb") as file:
            while chunk := file.read(100_000 * RECORD_BYTES):
                yield np.frombuffer(chunk, np.uint8).reshape(-1, RECORD_BYTES)


@cache
def _file_fingerprint(path: Path) -> int:
    return sum(map(_fingerprint, _record_chunks([path]))) % 2**64


def _fingerprint(chunk: np.ndarray) -> int:
    """Summed modulo 2**64, it is the same for the same records in any order."""
    weights = np.random.default_rng(_SEED).integers(0, 2**63, RECORD_BYTES // 4, np.uint64) * 2 + 1
    mixed = chunk.view(np.uint32).astype(np.uint64) @ weights
    return int((mixed * (mixed ^ (mixed >> 29))).sum())
