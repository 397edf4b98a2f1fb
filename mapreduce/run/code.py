"""Packs a job's class with the local modules that it needs, and loads it on the other side."""

import ast
import importlib.util
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType

from howdah.common.errors import HowdahError, InvalidRequest, LimitExceeded
from howdah.mapreduce.job import Job
from howdah.proto.mapreduce_pb2 import Code

CODE_BYTES_MAX = 8 * 1024 * 1024
#: Where a container keeps the sources, under its working folder.
CODE_FOLDER = ".howdah-code"

#: A job file is run under this name, since its own may be that of another module, or of none.
_JOB_MODULE = "__job__"
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
_HOWDAH_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


class CodeFailed(HowdahError):
    """The job's code raised outside any task. The message is the user's own traceback."""


@contextmanager
def users_code(passing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turns what else the block raises into `CodeFailed`, without Howdah's frames."""
    try:
        yield
    except passing:
        raise
    except (Exception, SystemExit) as error:
        import traceback

        report = traceback.TracebackException.from_exception(error)
        ours = (_HOWDAH_FOLDER + os.sep, "<frozen ")
        theirs = [frame for frame in report.stack if not frame.filename.startswith(ours)]
        if theirs or isinstance(error, SyntaxError | ImportError):  # Or else the bug is ours.
            report.stack[:] = theirs
        raise CodeFailed("".join(report.format()).rstrip()) from None


def run_job_file(path: Path) -> ModuleType:
    """As `python path` would, but not as `__main__`."""
    loader = SourceFileLoader(_JOB_MODULE, str(path.absolute()))
    source = loader.get_data(loader.path)
    spec = importlib.util.spec_from_file_location(_JOB_MODULE, loader.path, loader=loader)
    assert spec
    module = sys.modules[_JOB_MODULE] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    with users_code():
        exec(loader.source_to_code(source, loader.path), vars(module))
    return module


def jobs_in(module: ModuleType) -> list[type[Job]]:
    """The module's own jobs, or else those that it imports, without any that another extends."""
    found = {
        value: None
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Job) and value is not Job
    }
    jobs = [job for job in found if job.__module__ == module.__name__] or list(found)
    return [job for job in jobs if not any(job in other.__mro__[1:] for other in jobs)]


def pack(job: type[Job]) -> Code:
    code = Code(python_version=_PYTHON_VERSION)
    if _is_importable(job):
        code.pickled_job = pickle.dumps(job)
        needed = {job.__module__}
    else:
        code.pickled_job = _pickle_by_value(job)
        needed = _modules_in(code.pickled_job) | _names_used(job)
    if _JOB_MODULE in needed:
        path = Path(str(sys.modules[_JOB_MODULE].__file__))
        code.job_file = path.name
        code.sources[path.name] = source = path.read_bytes()
        needed |= _imports_in(source)
    code.sources.update(_local_sources(needed - {"__main__", "__mp_main__", _JOB_MODULE}))
    if (size := code.ByteSize()) > CODE_BYTES_MAX:
        raise LimitExceeded(
            f"{job.__name__} with what it refers to is {size:,} bytes, and the limit is "
            f"{CODE_BYTES_MAX:,}: ship data as files, and libraries in an environment"
        )
    return code


def load(code: Code, node: str) -> type[Job]:
    """Unpacks the sources under the working folder, and runs them."""
    if code.python_version != _PYTHON_VERSION:
        raise InvalidRequest(
            f"the job was submitted from Python {code.python_version}, but {node} runs it on "
            f"Python {_PYTHON_VERSION}: submit it from that version, or name an environment "
            f"with Python {code.python_version}"
        )
    folder = Path(CODE_FOLDER).absolute()
    for name, source in code.sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(source)
    sys.path.insert(0, str(folder))
    if code.job_file:
        # The processes of a task's own `multiprocessing` pool import it by this name.
        (folder / f"{_JOB_MODULE}.py").write_bytes(code.sources[code.job_file])
        run_job_file(folder / code.job_file)
    with users_code():
        job: type[Job] = pickle.loads(code.pickled_job)
    return job


def as_the_user_knows_it(diagnostics: str) -> str:
    """Printable, and naming the job's files without the container's folder."""
    shortened = diagnostics.replace(os.path.abspath(CODE_FOLDER) + os.sep, "")
    return shortened.encode(errors="backslashreplace").decode()


def _is_importable(job: type[Job]) -> bool:
    module = sys.modules.get(job.__module__)
    is_in_a_file = job.__module__ != "__main__" and getattr(module, "__file__", None)
    return bool(is_in_a_file) and getattr(module, job.__qualname__, None) is job


def _pickle_by_value(job: type[Job]) -> bytes:
    from howdah.mapreduce.pickling import by_value

    try:
        return by_value(job)
    except (pickle.PicklingError, TypeError) as error:
        raise InvalidRequest(
            f"{job.__name__} refers to something that cannot travel ({error}); "
            "make it in map_setup or reduce_setup instead"
        ) from None


def _modules_in(pickled: bytes) -> set[str]:
    from pickletools import genops

    return sys.modules.keys() & {text for _, text, _ in genops(pickled) if isinstance(text, str)}


def _names_used(job: type[Job]) -> set[str]:
    """These include what its methods import only when they run."""
    members = [member for ancestor in job.__mro__ for member in vars(ancestor).values()]
    methods = [member for member in members if isinstance(member, FunctionType)]
    return {name for method in methods for name in method.__code__.co_names}


def _imports_in(source: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError:
        return set()  # It is an error only if the job imports this file, and is reported then.
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def _local_sources(modules: Iterable[str]) -> dict[str, bytes]:
    """Of these modules and all that they import, those that are not installed."""
    sources: dict[str, bytes] = {}
    pending, seen = set(modules), set()
    while pending:
        seen.add(module := pending.pop())
        for root, path in _files_of(module):
            if (name := path.relative_to(root).as_posix()) not in sources:
                sources[name] = path.read_bytes()
                pending |= _imports_in(sources[name]) - seen
    return sources


def _files_of(module: str) -> list[tuple[Path, Path]]:
    """The import root and the path of each source. A package travels whole."""
    top, *inner = module.split(".")
    if top == "howdah" or not top.isidentifier():
        return []
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # It was made in memory.
        return []
    if not spec:
        return []
    file = spec.origin if spec.has_location else None
    places = spec.submodule_search_locations or ([file] if file else [])
    return [
        (Path(place).parent, path)
        for place in places
        if not _is_installed(place)
        for path in _sources_at(Path(place), inner)
    ]


def _sources_at(place: Path, inner: list[str]) -> list[Path]:
    if not place.is_dir():
        return [place] if place.suffix == ".py" and place.is_file() else []
    if (place / "__init__.py").exists():
        paths = list(place.rglob("*"))
        is_compiled = any(path.name.endswith(tuple(EXTENSION_SUFFIXES)) for path in paths)
        return [] if is_compiled else [path for path in paths if path.suffix == ".py"]
    if not inner:
        return []  # Any folder passes for a namespace package, so take only what is named.
    name, *rest = inner
    return _sources_at(place / f"{name}.py", rest) or _sources_at(place / name, rest)


def _is_installed(place: str) -> bool:
    is_standard = place.startswith(os.path.dirname(os.__file__) + os.sep)
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)
