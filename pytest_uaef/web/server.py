"""The application, and the loopback socket that it is served on."""

import secrets
import socket
from collections.abc import Mapping
from typing import Any

from flask import Flask
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from pytest_uaef.errors import ConfigError, RunNotFoundError, StoreError, UaefError
from pytest_uaef.settings import Settings
from pytest_uaef.web import review, runs, scoring
from pytest_uaef.web.guard import guarded
from pytest_uaef.web.pages import Page, render
from pytest_uaef.web.uploads import MOST_BYTES, MOST_FILES
from pytest_uaef.web.workspace import Workspace

_LOOPBACK = "127.0.0.1"


class _Unlogged(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Each line would hold the secret."""


class Server:
    """Making one checks the store and takes the port. `given` are the flags behind `settings`."""

    def __init__(self, settings: Settings, given: Mapping[str, Any], port: int = 0) -> None:
        secret = secrets.token_urlsafe(24)
        workspace = Workspace(settings, given)
        app, self.jobs = guarded(_application(workspace), secret), workspace.jobs
        try:
            listening = socket.create_server((_LOOPBACK, port))
        except (OSError, OverflowError) as error:
            hint = "Name another, or leave --port out."
            raise ConfigError(f"--port {port} cannot be used ({error}). {hint}") from None
        with listening:
            self._http = make_server(
                _LOOPBACK, port, app, True, request_handler=_Unlogged, fd=listening.fileno()
            )
        self.url = f"http://{_LOOPBACK}:{self._http.port}/{secret}/"

    def serve(self) -> None:
        """Until Ctrl-C or `stop`."""
        self._http.serve_forever(poll_interval=0.05)

    def stop(self) -> None:
        self._http.shutdown()


def _application(workspace: Workspace) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["workspace"] = workspace
    # The form's own fields are parts too.
    app.config.update(MAX_CONTENT_LENGTH=MOST_BYTES, MAX_FORM_PARTS=MOST_FILES + 1000)
    for module in (runs, review, scoring):
        app.register_blueprint(module.routes)
    app.register_error_handler(UaefError, _explained)
    app.register_error_handler(HTTPException, _failed)
    return app


def _explained(error: UaefError) -> Page:
    broken = isinstance(error, StoreError)
    status = 404 if isinstance(error, RunNotFoundError) else 500 if broken else 400
    return render("ui/problem.html", status, problem=str(error))


def _failed(error: HTTPException) -> Page:
    words = {
        404: "There is no such page.",
        500: "The page failed. The terminal that runs `uaef ui` shows why.",
    }
    status = error.code or 500
    return render("ui/problem.html", status, problem=words.get(status, error.description))
