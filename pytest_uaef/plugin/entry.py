"""What pytest loads. It imports nothing heavy until a flag, marker or fixture asks for it."""

from __future__ import annotations

import pytest

from pytest_uaef import hooks
from pytest_uaef.plugin.activation import PLUGIN, LazyPlugin
from pytest_uaef.plugin.fixtures import *  # noqa: F403
from pytest_uaef.plugin.options import MARKERS
from pytest_uaef.plugin.options import pytest_addoption as pytest_addoption


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks.Hooks)


def pytest_configure(config: pytest.Config) -> None:
    for name, text in MARKERS.items():
        config.addinivalue_line("markers", name + text)
    config.stash[PLUGIN] = LazyPlugin(config)
    config.pluginmanager.register(config.stash[PLUGIN], "uaef-activation")
