"""Takes files in batches, so that the small ones among them can share calls in bounded memory."""

from collections.abc import Callable, Iterable, Iterator

from howdah.client.hdfs.base import BaseFileSystem
from howdah.client.hdfs.status import FileStatus

Chunks = Iterator[bytes | memoryview]

SMALL_FILE_BYTES_MAX = 1024 * 1024
_FILES_MAX = 1000
_BYTES_MAX = 15 * 1024 * 1024  # With one more small file, it still fits one exchange.


def batched[T](files: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """In order. A large file takes no room, since it is streamed."""
    batch, total_bytes = [], 0
    for file in files:
        batch.append(file)
        size = size_of(file)
        total_bytes += size if size <= SMALL_FILE_BYTES_MAX else 0
        if len(batch) == _FILES_MAX or total_bytes > _BYTES_MAX:
            yield batch
            batch, total_bytes = [], 0
    if batch:
        yield batch


def read_in_turn(
    fs: BaseFileSystem, files: Iterable[FileStatus], *, verify: bool = True
) -> Iterator[Chunks]:
    """The chunks of each file. One that cannot be read raises when they are asked for."""
    for batch in batched(files, lambda file: file.size):
        # What shows no size may be a pipe, or a file that is being written.
        small = [it.path for it in batch if 0 < it.size <= SMALL_FILE_BYTES_MAX and not it.is_dir]
        contents = dict(zip(small, fs.read_if_small(small), strict=True)) if len(small) > 1 else {}
        for file in batch:
            content = contents.get(file.path)
            if content is not None:
                yield iter([content])
            else:
                yield fs.read_chunks(file.path, verify=verify)
