"""Merging the sources of settings. A bad value is reported under the name that the user wrote."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from pytest_uaef._util.files import read_text
from pytest_uaef._util.json import without_repeats
from pytest_uaef._util.yaml import parse_yaml
from pytest_uaef.errors import ConfigError, first_problem, suggest
from pytest_uaef.settings.project import CONFIG_NAME, find_project, read_ini
from pytest_uaef.settings.schema import Settings
from pytest_uaef.settings.storage import EncryptionSettings

NAMES = [name for name in Settings.model_fields if name != "root"]

# UAEF's own variables set keys inside its sections.
_VARIABLES = {f"UAEF_{name.upper()}": name for name in NAMES} | {
    "UAEF_LLM_MODEL_ID": "llm_judge.model_id",
    "UAEF_LLM_TEMPERATURE": "llm_judge.temperature",
    "UAEF_LLM_MAX_TOKENS": "llm_judge.max_tokens",
    "UAEF_LLM_BASE_URL": "llm_judge.base_url",
    "UAEF_LLM_API_KEY": "llm_judge.api_key",
    "UAEF_INSIGHT_MODEL_ID": "insight.model_id",
    "UAEF_INSIGHT_TEMPERATURE": "insight.temperature",
    "UAEF_INSIGHT_MAX_TOKENS": "insight.max_tokens",
    "UAEF_DYNAMODB_TABLE": "storage.dynamodb_table_name",
    "UAEF_S3_BUCKET": "storage.s3_bucket",
    "UAEF_S3_PREFIX": "storage.s3_prefix",
    "UAEF_STORAGE_REGION": "storage.region",
    **{
        f"UAEF_ENCRYPTION_{key.upper()}": f"encryption.{key}"
        for key in EncryptionSettings.model_fields
    },
}

# Settings that are written as NAME=VALUE.
_PAIRS = {
    "fail_under": "METRIC=MEAN, such as tool_trajectory=0.8",
    "max_increase": "QUANTITY=PERCENT, such as cost=25",
}


class _Entry(NamedTuple):
    """One value. `key` may be dotted, and `base` is what a path in it is relative to."""

    place: str
    key: str
    value: Any
    base: Path


def load_settings(
    given: Mapping[str, Any] | None = None,
    *,
    spelling: str = "{}",
    project: tuple[Path, Path | None] | None = None,
    ini_overrides: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Settings:
    """`given` wins, then `UAEF_*` variables, the ini file, the YAML file and the defaults.

    `spelling` shows how the user writes a key of `given`, such as "--uaef-{}". `project` is the
    root and the ini file, which are otherwise looked for from `cwd` upwards. A `Settings` object
    as `config` takes the YAML file's place, and wins over all but the rest of `given`.
    """
    given = dict(given or {})
    config = given.pop("config") if isinstance(given.get("config"), Settings) else None
    cwd = cwd or Path.cwd()
    root, ini_path = project or find_project(cwd)
    ini = (read_ini(ini_path) if ini_path else {}) | dict(ini_overrides or {})
    # `--uaef-baseline=$REF` with the variable unset must not turn the gate off.
    for key in (key for key, value in given.items() if value in ("", [""])):
        raise ConfigError(f"{spelt(key, spelling)} is empty. Give it a value, or leave it out.")
    entries = [
        *_from_ini(ini, ini_path.name if ini_path else "-o", root),
        *_from_environment(cwd),
        *(_Entry(f"config.{key}", key, v, root) for key, v in _stated(config).items()),
        *(_Entry(spelt(key, spelling), key, v, cwd) for key, v in given.items() if v is not None),
    ]
    named_file = _merge([entry for entry in entries if entry.key == "config"]).get("config")
    if config is None and (named_file or (root / CONFIG_NAME).is_file()):
        entries[:0] = _from_file(Path(named_file or root / CONFIG_NAME))
    merged = _merge(entries)
    storage = merged.get("storage", {})
    if storage.get("dynamodb_table_name") or storage.get("s3_bucket"):
        merged.setdefault("store", "aws")
    return Settings.model_validate(merged | {"root": root})


class UAEFConfig(Settings):
    """The settings under UAEF's name for them. Pass one to a library call as `config=`."""

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Load a YAML or JSON settings file. `UAEF_*` variables win over it, as everywhere."""
        loaded = load_settings({"config": os.fspath(path)})
        return cls(**{name: getattr(loaded, name) for name in loaded.model_fields_set})


def _stated(model: BaseModel | None) -> dict[str, Any]:
    """Give the fields that were set, also those set later inside a section."""
    stated: dict[str, Any] = {}
    for name, value in model or ():
        if isinstance(value, BaseModel):
            stated |= {name: inner} if (inner := _stated(value)) else {}
        elif model and name in model.model_fields_set - {"root"}:
            stated[name] = to_jsonable_python(value)
    return stated


def spelt(key: str, spelling: str) -> str:
    return spelling.format(key.replace("_", "-") if "-" in spelling else key)


def ambient_settings(**given: Any) -> Settings:
    """The settings of the working directory, for library calls. Files are read once a process."""
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith("UAEF_"))
    given = {key: value for key, value in given.items() if value is not None}
    return load_settings(given) if given else _cached_settings(Path.cwd(), variables)


@lru_cache(maxsize=1)
def _cached_settings(cwd: Path, _variables: object) -> Settings:
    return load_settings(cwd=cwd)


def read_config(path: Path) -> dict[str, Any]:
    text = read_text(path, ConfigError)
    try:
        # JSON is nearly all YAML too, but not its escapes for an emoji.
        data = json.loads(text, object_pairs_hook=without_repeats) or {}
    except (ValueError, RecursionError):
        data = parse_yaml(text, path, error=ConfigError) or {}
    if not isinstance(data, dict):
        raise ConfigError(f"{path}: expected lines of `setting: value`.")
    return data


def _from_file(path: Path) -> list[_Entry]:
    return [_Entry(f"{path}: {key}", key, v, path.parent) for key, v in read_config(path).items()]


def _from_ini(ini: Mapping[str, Any], file_name: str, root: Path) -> Iterator[_Entry]:
    known = [f"uaef_{name}" for name in NAMES]
    for key, value in ini.items():
        if key not in known:
            raise ConfigError(f"{file_name}: unknown setting {key!r}. {suggest(key, known)}")
        yield _Entry(f"{file_name}: {key}", key.removeprefix("uaef_"), value, root)


def _from_environment(cwd: Path) -> Iterator[_Entry]:
    for name in sorted(name for name in os.environ if name.startswith("UAEF_")):
        if name in _VARIABLES:
            yield _Entry(name, _VARIABLES[name], os.environ[name], cwd)
        # The prefix is not ours alone, so only a near miss is taken for a mistake.
        elif get_close_matches(name[5:], [known[5:] for known in _VARIABLES], cutoff=0.85):
            raise ConfigError(f"Unknown variable {name}. {suggest(name, _VARIABLES)}")


def _merge(entries: list[_Entry]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for entry in entries:
        # CI systems write an unset variable as an empty one.
        if entry.value is None or entry.value == "":
            continue
        name, _, inner = entry.key.partition(".")
        if name not in NAMES:
            raise ConfigError(f"{entry.place}: unknown setting. {suggest(name, NAMES)}")
        value = {name: {inner: entry.value} if inner else _typed(entry)}
        _check(value, entry.place)
        merged = _overlaid(merged, value)
    return merged


def _overlaid(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _overlaid(below.get(key), value) for key, value in above.items()}


def _typed(entry: _Entry) -> Any:
    """The value in the shape of its field. Flags, variables and ini files give only text."""
    key, value = entry.key, entry.value
    if key == "report":
        names = value.splitlines() if isinstance(value, str) else value
        return [_path(entry, name) for name in names if name] if isinstance(names, list) else names
    if key == "config" or (key == "store" and value not in ("aws", "none")):
        return _path(entry, value)
    if key in ("baseline", "replay") and os.path.isfile(path := _path(entry, value)):  # noqa: PTH113
        return path if os.sep in str(value) or str(value).endswith(".json") else value
    if key in _PAIRS and isinstance(value, str | list):
        return _pairs(entry)
    if key == "ignore_tools" and isinstance(value, str):
        return value.replace(",", " ").split()
    if key == "cassette_ignore" and isinstance(value, str):
        return [line.strip() for line in value.splitlines() if line.strip()]
    annotation = Settings.model_fields[key].annotation
    if isinstance(value, str) and (get_origin(annotation) is dict or _section(annotation)):
        return parse_yaml(value, entry.place, error=ConfigError)
    return value


def _path(entry: _Entry, name: object) -> str:
    return str(entry.base / os.path.expanduser(str(name).strip()))  # noqa: PTH111


def _pairs(entry: _Entry) -> dict[str, str]:
    text = entry.value if isinstance(entry.value, str) else ",".join(map(str, entry.value))
    items = filter(str.strip, text.replace("\n", ",").split(","))
    return read_pairs(items, f"{entry.place}: write {_PAIRS[entry.key]}.")


def read_pairs(texts: Iterable[str], complaint: str) -> dict[str, str]:
    """Texts of the form NAME=VALUE."""
    pairs = [(name.strip(), value.strip()) for name, _, value in (t.partition("=") for t in texts)]
    if not all(map(all, pairs)):
        raise ConfigError(complaint)
    return dict(pairs)


def _section(annotation: Any) -> type[BaseModel] | None:
    plain_class = isinstance(annotation, type) and get_origin(annotation) is None
    return annotation if plain_class and issubclass(annotation, BaseModel) else None


def _check(value: dict[str, Any], place: str) -> None:
    try:
        Settings.model_validate(value)
    except ValidationError as error:
        (name,) = value
        problem = first_problem(error).removeprefix(name).lstrip(".: ")
        details = error.errors()[0]
        section = _section(Settings.model_fields[name].annotation)
        if section and details["type"] == "extra_forbidden":
            problem += f". {suggest(str(details['loc'][-1]), section.model_fields)}"
        raise ConfigError(f"{place}: {problem}") from None
