"""The socket that the server listens on. Keys and content never cross a network in the clear."""

import ipaddress
import resource
import socket
import ssl
from contextlib import suppress

from app.core.errors import OperatorError
from app.settings import Settings

BACKLOG = 2048


def listen(settings: Settings, port: int, *, carries_secrets: bool = True) -> socket.socket:
    check_tls(settings)
    _allow_many_connections()
    try:
        found = socket.getaddrinfo(settings.host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0])  # IPv4, if the name has both
        is_private = ipaddress.ip_address(address[0]).is_loopback or settings.tls_cert_file or settings.trusted_proxies
        if carries_secrets and not is_private:
            raise OperatorError(
                f"Serving on {settings.host} would send keys and content over the network in the clear. "
                "Set FORGETWELL_TLS_CERT_FILE and FORGETWELL_TLS_KEY_FILE, or name the proxy that ends TLS "
                "in FORGETWELL_TRUSTED_PROXIES."
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(BACKLOG)  # until now, another server could have bound the same port
    except OSError as error:
        raise OperatorError(
            f"Cannot listen on {settings.host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None
    return listener


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files is less than one organization's share of the streams."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS refuses its own hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def check_tls(settings: Settings) -> None:
    if settings.tls_cert_file or settings.tls_key_file:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert_file or "", settings.tls_key_file)
        except OSError as error:
            raise OperatorError(
                f"FORGETWELL_TLS_CERT_FILE and FORGETWELL_TLS_KEY_FILE must be a PEM certificate and its key ({error})."
            ) from None


def origin_of(settings: Settings) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return f"{'https' if settings.tls_cert_file else 'http'}://{host}:{settings.port}"
