"""The web origins at which a client's end-user tokens are accepted."""

import re

from app.core.errors import invalid
from app.core.limits import Limits

_ORIGIN = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(?P<port>[1-9][0-9]{0,4}))?/?"
)
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.[0-9]+){3}|\[::1\]")
_USUAL_PORTS = {"http": "80", "https": "443"}


def parse_origin(limits: Limits, field: str, given: str) -> str:
    """As a browser writes it in the `Origin` header, so that the two can be compared exactly."""
    limits.check_label(field, given)
    parts = _ORIGIN.fullmatch(given.lower())
    if parts is None or int(parts["port"] or 0) > 65535:
        raise invalid(
            f"`{field}` must be an origin such as https://app.example.com: a scheme, an ASCII host and perhaps a port, "
            "with no path or wildcard."
        )
    scheme, host, port = parts.groups()
    if scheme == "http" and not _LOOPBACK.fullmatch(host):
        raise invalid(f"`{field}` would let a token cross the network in the clear. Use https, except for localhost.")
    return f"{scheme}://{host}" if port in (None, _USUAL_PORTS[scheme]) else f"{scheme}://{host}:{port}"
