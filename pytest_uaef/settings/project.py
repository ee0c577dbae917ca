"""Finding a project's root and its `uaef_*` ini keys without starting pytest."""

import configparser
import tomllib
from pathlib import Path
from typing import Any

from pytest_uaef._util.files import read_text
from pytest_uaef.errors import ConfigError
from pytest_uaef.settings.schema import DEFAULT_FOLDER

CONFIG_NAME = "uaef_config.yaml"

# In pytest's order of preference.
_INI_NAMES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


def find_project(start: Path) -> tuple[Path, Path | None]:
    """The nearest folder that pytest or an earlier run took as the root, and its ini file."""
    for folder in (start, *start.parents):
        for name in _INI_NAMES:
            if (folder / name).is_file() and _pytest_section(folder / name) is not None:
                return folder, folder / name
        if (folder / DEFAULT_FOLDER).is_dir() or (folder / CONFIG_NAME).is_file():
            return folder, None
    fallback = (f for f in (start, *start.parents) if (f / "pyproject.toml").is_file())
    return next(fallback, start), None


def read_ini(path: Path) -> dict[str, Any]:
    """The `uaef_*` keys of a pytest configuration file, misspelt ones included."""
    section = _pytest_section(path) or {}
    return {key: value for key, value in section.items() if key.startswith("uaef_")}


def _pytest_section(path: Path) -> dict[str, Any] | None:
    text = read_text(path, ConfigError)
    try:
        if path.suffix == ".toml":
            data = tomllib.loads(text)
            section = data.get("tool", {}).get("pytest") or data.get("pytest")
            section = section and section.get("ini_options", section)
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            name = "tool:pytest" if path.suffix == ".cfg" else "pytest"
            section = dict(parser[name]) if name in parser else None
    except (ValueError, configparser.Error) as error:
        raise ConfigError(f"{path}: cannot be read ({error}). Fix the file.") from None
    return {} if section is None and "pytest" in path.name else section
