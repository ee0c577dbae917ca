"""Lets SDK clients be built without a key when all calls are to be played back."""

from contextlib import ExitStack, suppress

import pytest

from pytest_uaef.cassettes.keys import stand_in_keys
from pytest_uaef.errors import UaefError
from pytest_uaef.plugin.options import uaef_overrides
from pytest_uaef.settings import load_settings


def set_keys_if_offline(config: pytest.Config) -> None:
    given = config.known_args_namespace
    with suppress(UaefError):  # A bad setting is reported when the plugin starts.
        settings = load_settings(
            {"cassettes": given.uaef_cassettes, "config": given.uaef_config},
            project=(config.rootpath, config.inipath),
            ini_overrides=uaef_overrides(given.override_ini),
            cwd=config.invocation_params.dir,
        )
        if settings.cassettes == "only":
            config.add_cleanup((undo := ExitStack()).close)
            undo.enter_context(stand_in_keys())
