"""Who may talk to the server."""

import re
import signal
import subprocess
import sys
from urllib.parse import quote

import httpx
import pytest
from pages import client, track

import resight
from resight import ResightError
from resight.cli.main import main

STRANGERS = (
    {"host": "evil.example"},
    {"origin": "http://evil.example"},
    {"origin": "null"},
    {"sec-fetch-site": "cross-site"},
)


def test_every_route_is_guarded(filmed):
    http, locked, id = client(filmed), client(filmed, "secret"), track(filmed, "door", 0).id
    paths = http.get("/api/openapi.json").json()["paths"]
    assert {"/api/entries/{id}/video", "/api/videos"} < paths.keys()
    for pattern, methods in paths.items():
        for method in methods:
            path = re.sub("{.*}", id, pattern)
            assert locked.request(method, path).status_code == 401, path
            for headers in STRANGERS:
                assert http.request(method, path, headers=headers).status_code == 403, path
    headers = http.get(f"/api/entries/{id}/video").headers
    assert headers["cache-control"] == "no-store"
    assert headers["cross-origin-resource-policy"] == "same-origin"
    for path in ("/%2e%2e/app.py", "/docs", "/redoc"):
        assert http.get(path).status_code == 404
    for path in ("search", "pictures"):
        assert http.post(f"/api/{path}", content=bytes(32_000_001)).status_code == 413
    with pytest.raises(ResightError, match="needs a token"):
        resight.serve(filmed, host="0.0.0.0")


@pytest.mark.parametrize("token", ["secret", "a+b/c==", "пароль", "two words; 100%"])
def test_a_token_works_in_a_header_an_address_and_the_form(filmed, token):
    http = client(filmed, token)
    bearer = {"authorization": f"bearer {token}".encode()}
    assert http.get("/api/gallery", headers=bearer).status_code == 200
    for sign_in in (
        lambda: http.get(f"/?token={quote(token, safe='+/=')}"),
        lambda: http.get(f"/?token={quote(token, safe='')}"),
        lambda: http.post("/", data={"token": token}),
    ):
        http.cookies.clear()
        assert http.get("/api/gallery").status_code == 401
        assert sign_in().status_code == 200
        proxied = http.get("/api/gallery", headers={"authorization": "Basic dTpw"})
        assert proxied.status_code == 200
        assert token not in "".join(http.cookies.values())
        assert [cookie.has_nonstandard_attr("HttpOnly") for cookie in http.cookies.jar] == [True]


def test_a_browser_without_the_token_gets_a_form(filmed):
    http = client(filmed, "secret")
    first, wrong = http.get("/"), http.post("/", data={"token": "guess"})
    assert first.status_code == wrong.status_code == http.get("/?token=guess").status_code == 401
    assert "hidden>That is not" in first.text and '"alert">That is not the token' in wrong.text
    assert 'name="token"' in http.get("/api/people", headers={"accept": "text/html"}).text
    assert http.get("/style.css").status_code == 200
    assert http.get("/app.js").status_code == http.post("/", data={"token": ""}).status_code == 401
    assert http.get("/api/gallery", headers={"authorization": "Basic secret"}).status_code == 401
    assert http.post("/", data={"token": "secret"}, headers=STRANGERS[3]).status_code == 403


@pytest.mark.parametrize("way", ["option", "variable"])
def test_an_empty_token_is_refused_at_the_start(tmp_path, monkeypatch, way):
    monkeypatch.setenv("RESIGHT_TOKEN", " " if way == "variable" else "other")
    option = ["--token", ""] if way == "option" else []
    with pytest.raises(SystemExit, match="token is empty"):
        main(["serve", "--gallery", str(tmp_path / "site"), "--port", "0", *option])
    assert not list(tmp_path.iterdir())


def test_the_command_serves_until_it_is_interrupted(filmed):
    command = sys.executable, "-m", "resight", "serve", "--gallery", filmed.folder, "--port", "0"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stderr.readline().split()[1]
            assert (
                httpx.get(f"{address}api/people", trust_env=False, timeout=60).json()["total"] == 5
            )
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.communicate(timeout=60)[1]
        finally:
            server.kill()  # or a failure above would wait for it for ever
