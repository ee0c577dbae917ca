"""Only whoever has the address can use the page, and only from the page."""

import signal
import socket
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
import urllib3

from tests.web.site import Site


def test_requests_that_are_refused(site):
    run, origin = site.shop("private"), f"http://{urlsplit(site.url).netloc}"
    mark = f"runs/{run.id}/baseline"
    refused = [
        site.get("/"),
        site.get(f"/runs/{run.id}/overview"),
        site.get(site.url[:-2] + "/"),
        site.get("/%C3%A9/"),
        site.get(Host="rebound.example"),
        site.get(Host="localhost.example:80"),
        site.get(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe"),
        site.get(Origin="http://other.example"),
        site.post(f"/{mark}"),
        site.post(mark, Origin="null"),
        site.post(mark, Origin="http://127.0.0.1:1"),
        site.post(mark, Sec_Fetch_Site="same-site", Sec_Fetch_Dest="document"),
    ]
    assert [reply.status for reply in refused] == [403] * len(refused)
    assert not any("private" in r.body or urlsplit(site.url).path in r.body for r in refused)
    assert site.get(mark).status == 404
    assert site.store.marked("default") is None
    assert site.get(Host="localhost:9000").status == 200
    assert site.get(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert site.post(mark, Origin=origin, Sec_Fetch_Site="same-origin").status == 200
    assert site.store.marked("default").id == run.id


def test_every_reply_forbids_framing_and_sharing(site):
    for reply in (site.get(), site.get("absent"), site.get("/")):
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
        assert reply.headers["Referrer-Policy"] == "same-origin"
        assert not {"access-control-allow-origin", "set-cookie"} & {*map(str.lower, reply.headers)}
    assert "default-src 'none'" in site.get().body


def test_it_listens_on_loopback_with_a_new_secret(site):
    other = Site()
    other.close()
    assert site._server._http.server_address[0] == "127.0.0.1"
    assert urlsplit(site.url).path != urlsplit(other.url).path


def test_an_address_cannot_name_a_file(site, project):
    run = site.shop("private")
    project.uaef("export", "private", "out.json")
    assert site.get("runs/out.json/overview").status == 404
    assert site.get(f"runs/{run.id}/overview?baseline=out.json").status == 404
    assert "from the list" in site.start(baseline="out.json").text


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_the_command_keeps_the_answers_at_ctrl_c(project, server):
    code = "import signal, pytest_uaef.cli as c; signal.signal(2, signal.default_int_handler); exit(c.main(['ui']))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    asked, gate = threading.Event(), threading.Event()
    server.answer = lambda call: (asked.set(), gate.wait(20), call.reply("Hi"))
    form = {"dataset": ("cases.csv", "id,input\na,Hello\n"), "agent": server.url}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            url, _ = process.stdout.readline().strip(), process.stdout.readline()
            page = urllib3.request("GET", url, timeout=60)
            urllib3.request("POST", f"{url}score", fields=form, timeout=60, redirect=False)
            assert asked.wait(20)
        finally:
            process.send_signal(signal.SIGINT)
        assert "Ctrl-C again" in process.stdout.readline()
        gate.set()
        assert (process.communicate(timeout=20)[1], process.returncode) == ("", 0)
    assert b"There are no runs yet" in page.data
    assert project.stored("run-1").results[0].trace.final_answer == "Hi"


def test_what_keeps_it_from_starting(site, project, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70000):
            status, output = project.uaef("ui", "--port", str(port))
            assert (status, "cannot be used" in output) == (2, True)
    assert "needs a store" in project.uaef("ui", "--store", "none")[1]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "flask", None)
        assert 'pip install "pytest-uaef[ui]"' in project.uaef("ui")[1]
