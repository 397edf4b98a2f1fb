"""The configuration: `cluster.yaml` in `HOWDAH_HOME`, under any `-D` overrides."""

import os
from collections.abc import Iterable, Mapping
from errno import ENOTDIR
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from howdah.common import settings
from howdah.common.errors import ConfigError
from howdah.common.settings.kinds import DECLARED, Raw, Setting

if TYPE_CHECKING:
    import yaml


FILE_NAME = "cluster.yaml"
_NESTING_MAX = 32


class Config:
    """Immutable. `config[SETTING]` is the typed value, and parses on each use."""

    def __init__(self, values: Mapping[str, Raw] | None = None, home: Path | None = None) -> None:
        self.home = home or default_home()
        #: What was set, as typed, under each setting's current name.
        self.values: Mapping[str, Raw] = values or {}

    @classmethod
    def load(cls, home: str | os.PathLike[str] | None = None) -> Config:
        """Reads `cluster.yaml`. Without one, every setting has its default."""
        folder = Path(home).absolute() if home else default_home()
        path = folder / FILE_NAME
        try:
            path.stat()
        except FileNotFoundError:
            return cls({}, folder)
        except OSError as error:  # Not taken for "no cluster", on which a job would run locally.
            problem = "a part of that path is a file" if error.errno == ENOTDIR else error.strerror
            raise ConfigError(
                f"cannot look into {folder} ({problem}); set HOWDAH_HOME to a folder of your own"
            ) from None
        return cls(_read(path), folder)

    @property
    def has_cluster(self) -> bool:
        return (self.home / FILE_NAME).exists()

    def __getitem__[T](self, setting: Setting[T]) -> T:
        return setting.parse(self.values.get(setting.key, setting.default))

    def __contains__[T](self, setting: Setting[T]) -> bool:
        return setting.key in self.values

    def override(self, values: Mapping[str, object], *, strict: bool = False) -> Config:
        """A copy with these values checked and on top. Unknown keys pass unless `strict`."""
        checked = dict(_checked(key, _raw(value), strict) for key, value in values.items())
        return Config({**self.values, **checked}, self.home)

    def dump(self) -> str:
        """The text of a `cluster.yaml` with these values."""
        import yaml

        class PlainDumper(yaml.SafeDumper):
            yaml_implicit_resolvers = {}  # noqa: RUF012  All is text, so 3 needs no quotes.

        return yaml.dump(dict(self.values), Dumper=PlainDumper, allow_unicode=True)

    def save(self) -> None:
        """Brings `cluster.yaml` up to date, keeping its order, its comments and any link to it."""
        from howdah.common.durable import replace_file

        path = self.home / FILE_NAME
        stored = Config.load(self.home).values
        changed = {key: raw for key, raw in self.values.items() if stored.get(key) != raw}
        if not changed:
            return
        # It may hold keys to S3, so a mode that its owner chose stays.
        text, mode = (_text_of(path), path.stat().st_mode) if path.exists() else ("", 0o644)
        replace_file(path.resolve(), _edited(text, changed).encode(), mode)


def default_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("HOWDAH_HOME") or "~/.howdah")).absolute()


def parse_definitions(definitions: Iterable[str]) -> dict[str, str]:
    """The arguments of `-D key=value`."""
    values = {}
    for definition in definitions:
        key, equals, value = definition.partition("=")
        if not equals or not key.strip():
            raise ConfigError(f"-D takes key=value, not {definition!r}")
        values[key.strip()] = value
    return values


def setting_areas() -> list[ModuleType]:
    """Imports every module of settings, which fills `DECLARED`."""
    names = sorted(path.stem for path in Path(settings.__path__[0]).glob("[a-z]*.py"))
    return [import_module(f"{settings.__name__}.{name}") for name in names if name != "kinds"]


def explain_unknown(key: str) -> str:
    from difflib import get_close_matches

    inner = next((name for name in sorted(DECLARED) if name.startswith(f"{key}.")), None)
    if inner and not get_close_matches(key, DECLARED, cutoff=0.95):  # Or it is a letter away.
        return f"{key} is not a setting; write a name whole, with its dots, as in {inner}"
    close = get_close_matches(key, DECLARED, n=1)
    hint = f"did you mean {close[0]}?" if close else "docs/settings.md lists them"
    return f"{key} is not a setting; {hint}"


def _raw(value: object) -> Raw:
    match value:
        case bool():
            return str(value).lower()
        case list() | tuple():
            return [_raw(item) for item in value]
        case dict():
            return {str(key): _raw(item) for key, item in value.items()}
        case _:
            return str(value)


def _checked(key: str, raw: Raw, strict: bool) -> tuple[str, Raw]:
    if key not in DECLARED:
        setting_areas()
    if setting := DECLARED.get(key):
        setting.parse(raw)
        return setting.key, raw
    if strict:
        raise ConfigError(explain_unknown(key))
    return key, raw


def _read(path: Path) -> dict[str, Raw]:
    import yaml

    try:
        with path.open("rb") as file:
            # Nodes, not values: they know their line, and `no` or `0755` stay as typed.
            root = yaml.compose(file, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None
    if root is None or not root.value:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise ConfigError(f"{path} must hold lines of the form `key: value`, with that space")
    values: dict[str, Raw] = {}
    for key_node, value_node in root.value:
        try:
            key, raw = _checked(str(key_node.value), _plain(value_node), strict=True)
            if key in values:
                raise ConfigError(f"{key} is set twice")
        except ConfigError as error:
            raise ConfigError(f"{path}, line {key_node.start_mark.line + 1}: {error}") from None
        values[key] = raw
    return values


def _text_of(path: Path) -> str:
    """In the encoding that `_read` takes it to have."""
    from yaml.reader import Reader

    return path.read_text(Reader(path.read_bytes()).encoding).removeprefix("\ufeff")


def _edited(text: str, changes: Mapping[str, Raw]) -> str:
    """Settings that it has are changed in place, and the others follow its last."""
    from textwrap import indent

    import yaml

    root, added = yaml.compose(text, Loader=yaml.BaseLoader), dict(changes)
    entries = root.value if isinstance(root, yaml.MappingNode) else []
    # JSON has no place for a further line, and an alias shares its text with another value.
    is_flow = isinstance(root, yaml.CollectionNode) and root.flow_style
    if is_flow or any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
        stored = {DECLARED[key.value].key: _plain(value) for key, value in entries}
        return Config(stored | added).dump()
    margin = " " * entries[0][0].start_mark.column if entries else ""
    last = root.end_mark.index if root else len(text)
    text, rest = text[:last], text[last:]
    for key_node, value_node in reversed(entries):
        if (key := DECLARED[key_node.value].key) in added:
            entry = indent(Config({key: added.pop(key)}).dump(), margin).strip()
            end = len(text[: _end_of(value_node)].rstrip())
            text = text[: key_node.start_mark.index] + entry + text[end:]
    if added:
        text = f"{text.rstrip()}\n{indent(Config(added).dump(), margin)}".lstrip("\n")
    return text + rest


def _end_of(node: yaml.Node) -> int:
    """A block's own mark lies at the next key, past the comments on that."""
    import yaml

    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _plain(node: yaml.Node, depth: int = 0) -> Raw:
    if depth > _NESTING_MAX:
        raise ConfigError(f"the value nests more than {_NESTING_MAX} deep")
    if isinstance(node.value, str):
        return node.value
    if node.tag.endswith("seq"):
        return [_plain(item, depth + 1) for item in node.value]
    return {str(key.value): _plain(item, depth + 1) for key, item in node.value}
