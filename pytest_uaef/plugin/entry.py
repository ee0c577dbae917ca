"""What pytest loads. It imports nothing heavy until a flag, marker or fixture asks for it."""

from __future__ import annotations

import pytest

from pytest_uaef import hooks
from pytest_uaef.plugin.activation import PLUGIN, LazyPlugin
from pytest_uaef.plugin.fixtures import *  # noqa: F403
from pytest_uaef.plugin.options import MARKERS, may_name_cassettes
from pytest_uaef.plugin.options import pytest_addoption as pytest_addoption


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks.Hooks)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest may build an SDK's client as it is imported.
    if may_name_cassettes(early_config):
        from pytest_uaef.plugin.cassette_keys import set_keys_if_offline

        set_keys_if_offline(early_config)


def pytest_configure(config: pytest.Config) -> None:
    for name, text in MARKERS.items():
        config.addinivalue_line("markers", name + text)
    config.stash[PLUGIN] = LazyPlugin(config)
    config.pluginmanager.register(config.stash[PLUGIN], "uaef-activation")
