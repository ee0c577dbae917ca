"""The pytest plugin. Only `entry` loads at start-up, so this file imports none of the rest."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class _OwnModules:
    """pytest compiles all of a plugin's package anew, to explain its asserts.

    Ours need no explaining, and a fresh install would pay a third of a second in every worker.
    """

    @staticmethod
    def find_spec(name: str, *where: Any) -> ModuleSpec | None:
        return PathFinder.find_spec(name, *where) if name.startswith("pytest_uaef.") else None


sys.meta_path.insert(0, _OwnModules)
