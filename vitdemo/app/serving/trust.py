"""Who may name a path on the server, or a model to download: the person at the server itself."""

from urllib.parse import urlsplit

from gradio.context import LocalContext

LOOPBACK = ("127.0.0.1", "localhost", "::1")
# Besides every header with "forwarded" in its name.
PROXY_HEADERS = {"via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"}
NOT_AT_THE_SERVER = (
    "Choose from the list. A path or a Hub id can be typed only at the machine that runs this app, "
    "and not through a proxy or a tunnel."
)


def is_from_this_machine() -> bool:
    """Whether the request that is being served came straight from a client on this machine.

    A proxy or a tunnel connects from this machine too. It shows in the headers that it adds, in the
    address that its visitor asked for, or, for nginx as it comes, in speaking HTTP/1.0.
    """
    served = LocalContext.request.get(None)
    if served is None or served.request is None:  # `warm` and `export` call the work themselves
        return True
    request = served.request
    if any("forwarded" in name or name in PROXY_HEADERS for name in request.headers):
        return False
    _, port = request.scope["server"]
    own = {f"{name}:{port}" for name in ("127.0.0.1", "localhost", "[::1]")}
    host, origin = request.headers.get("host"), request.headers.get("origin")
    return (
        request.client is not None
        and request.client.host in LOOPBACK
        and request.scope["http_version"] != "1.0"
        and host in own
        and (origin is None or urlsplit(origin).netloc in own)
    )
