"""Who may talk to the server."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD = 32_000_000
COOKIE = "resight_token"
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # a forgotten person must not live on in the browser
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Refuses other sites' pages, requests without the token, and bodies over the limit."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, with_headers)

    def _answer(self, request: Request) -> Response | None:
        headers, front_page = request.headers, request.scope["path"] == "/"
        host = headers.get("host", "")
        try:
            local = is_loopback(urlsplit(f"//{host}").hostname or "")
        except ValueError:
            local = False
        # Another site can point its own name at this machine, but it cannot know the token.
        if not (self.token or local):
            return _refusal(403, "Open this server as localhost, or start it with a token.")
        own = (f"http://{host}", f"https://{host}")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not front_page
        if foreign or headers.get("origin", own[0]) not in own:
            return _refusal(403, "Other sites' pages cannot use this gallery.")
        if self.token:
            if front_page and self._is_token(request.query_params.get("token", "")):
                response = RedirectResponse("/", 303)
                response.set_cookie(COOKIE, self.token, httponly=True, samesite="lax")
                return response
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            if not self._is_token(bearer or request.cookies.get(COOKIE, "")):
                return _refusal(401, "Open /?token=TOKEN, or send Authorization: Bearer TOKEN.")
        if "transfer-encoding" in headers:
            return _refusal(411, "Send the body with a Content-Length.")
        if int(headers.get("content-length", 0)) > MAX_UPLOAD:
            return _refusal(413, f"The upload is over the limit of {MAX_UPLOAD // 10**6} MB.")
        return None

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), (self.token or "").encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
