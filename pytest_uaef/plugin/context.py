"""The session's settings and the runs that they refer to, settled once by the controller."""

import json
from functools import cache, cached_property
from typing import Any

import pytest

from pytest_uaef.errors import ConfigError
from pytest_uaef.models import Run, to_json, to_plain
from pytest_uaef.plugin.options import given_flags, ini_overrides
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.session.setup import require_baseline
from pytest_uaef.settings import Settings, load_settings
from pytest_uaef.store.names import REFERENCES
from pytest_uaef.store.result_lines import StoredLine
from pytest_uaef.store.results import StoredResults, as_stored


class Context:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        sent: dict[str, Any] = getattr(config, "workerinput", {}).get("uaef", {})
        if "error" in sent:
            raise ConfigError(sent["error"])
        if sent:
            self.settings = Settings(**json.loads(sent["settings"]), root=config.rootpath)
        else:
            self.settings = load_settings(
                given_flags(config),
                spelling="--uaef-{}",
                project=(config.rootpath, config.inipath),
                ini_overrides=ini_overrides(config),
                cwd=config.invocation_params.dir,
            )
        self.session = EvalSession(self.settings)
        self.store = self.session.store
        config.add_cleanup(self.session.close)
        if sent:
            self.session.baseline = sent["baseline"] and self._received(sent["baseline"])
        else:
            self.session.check("--uaef-{}")
            require_baseline(given_flags(config), self.baseline, self.settings, "--uaef-{}")
            _ = self.replayed

    @property
    def baseline(self) -> Run | None:
        return self.session.baseline

    def settle_what_is_kept(self) -> None:
        """Keep the traces only if something will read them. Call it once conftests are loaded."""
        settings = self.settings
        listeners = self.config.hook.pytest_uaef_run_finished.get_hookimpls()
        is_read = settings.store != "none" or settings.report or settings.baseline or listeners
        self.session.keep_results = bool(is_read)

    def _received(self, sent: str) -> Run:
        """A worker is sent the baseline's scores. It reads traces from the store, if it can."""
        run = Run.model_validate(json.loads(sent))
        ref = self.settings.baseline or ""
        stored = cache(lambda: self.store.load(run.id if ref in REFERENCES else ref).results)

        def line(index: int) -> tuple[StoredLine, str]:
            results = stored()
            assert isinstance(results, StoredResults)
            return results.line(index)

        return as_stored(run, StoredResults(line, run.evaluation_count, self.settings))

    @cached_property
    def replayed(self) -> Run | None:
        return self.store.load(self.settings.replay) if self.settings.replay else None

    @cached_property
    def for_workers(self) -> dict[str, str | None]:
        settings = self.settings.portable()
        if self.replayed and self.settings.replay in REFERENCES:
            settings["replay"] = self.replayed.id
        baseline = to_json(to_plain(self.baseline)) if self.baseline else None
        return {"settings": to_json(settings), "baseline": baseline}
