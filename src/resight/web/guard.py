"""Who may talk to the server."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resight.web.tokens import Lock

MAX_UPLOAD, MAX_VIDEO = 32_000_000, 2_000_000_000
POLICY = (
    "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; "
    "form-action 'self'; frame-ancestors 'none'"
)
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
        self.app, self.lock = app, Lock(token) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = None
        if scope["type"] == "http":
            request = Request(scope, receive)
            answer = self._refuse_strangers(request) or _refuse_size(request)
            if self.lock and not answer:
                answer = await self.lock.answer(request)
        await (answer or self.app)(scope, receive, with_headers)

    def _refuse_strangers(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        try:
            local = is_loopback(urlsplit(f"//{host}").hostname or "")
        except ValueError:
            local = False
        # Another site can point its own name at this machine, but it cannot know the token.
        if not (self.lock or local):
            return _refusal(403, "Open this server as localhost, or start it with a token.")
        own = (f"http://{host}", f"https://{host}")
        is_link = request.scope["path"] == "/" and request.method == "GET"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        if foreign or headers.get("origin", own[0]) not in own:
            return _refusal(403, "Other sites' pages cannot use this gallery.")
        return None


def _refuse_size(request: Request) -> Response | None:
    if "transfer-encoding" in request.headers:
        return _refusal(411, "Send the body with a Content-Length.")
    limit = MAX_VIDEO if request.scope["path"] == "/api/videos" else MAX_UPLOAD
    if int(request.headers.get("content-length", 0)) > limit:
        return _refusal(413, f"The upload is over the limit of {limit // 10**6:,} MB.")
    return None


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
