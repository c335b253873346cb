"""Asking for the token: in a header from programs, and once in a form from browsers."""

import hashlib
import secrets
from pathlib import Path
from urllib.parse import unquote_to_bytes

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

FORM = Path(__file__).with_name("sign-in.html")
LONGEST_FORM = 10_000


class Lock:
    def __init__(self, token: str) -> None:
        self._token = token.encode(errors="surrogateescape").strip()
        # Servers on one host share their cookies, so each token has a cookie of its own, from
        # which the token cannot be read.
        key = hashlib.pbkdf2_hmac("sha256", self._token, b"resight", 20_000).hex()
        self._cookie, self._pass = f"resight-{key[:8]}", key[8:]

    async def answer(self, request: Request) -> Response | None:
        """None lets the request in."""
        path = request.scope["path"]
        is_form = path == "/" and request.method == "POST"
        if is_form and int(request.headers.get("content-length", 0)) <= LONGEST_FORM:
            fields = await request.body()
        else:
            fields = request.scope["query_string"] if path == "/" else b""
        if any(map(self._fits, tried := _tokens_in(fields))):
            response = RedirectResponse("./", 303)
            is_secure = request.url.scheme == "https"
            response.set_cookie(self._cookie, self._pass, httponly=True, secure=is_secure)
            return response
        if path == "/style.css" or (self._is_known(request) and not is_form):
            return None
        if path == "/":
            form = FORM.read_text(encoding="utf-8")
            return HTMLResponse(form.replace(" hidden>", ">") if tried else form, 401)
        if "text/html" in request.headers.get("accept", ""):
            return RedirectResponse("../" * (path.count("/") - 1) or "./", 303)
        return JSONResponse({"detail": "Sign in, or send Authorization: Bearer TOKEN."}, 401)

    def _is_known(self, request: Request) -> bool:
        """Any other scheme than Bearer is a proxy's own business."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        cookie = request.cookies.get(self._cookie, "")
        if scheme.lower() == "bearer" and self._fits(given.encode("latin-1")):
            return True
        return secrets.compare_digest(cookie.encode(), self._pass.encode())

    def _fits(self, given: bytes) -> bool:
        return secrets.compare_digest(given.strip(), self._token)


def _tokens_in(fields: bytes) -> list[bytes]:
    """A plus is a space in a form, and itself in an address that was put together by hand."""
    values = [field[6:] for field in fields.split(b"&") if field.startswith(b"token=")][:1]
    return [unquote_to_bytes(each) for own in values for each in (own, own.replace(b"+", b" "))]
