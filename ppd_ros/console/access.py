"""Who may drive the room: this machine's browsers, or those that know the secret. No other site."""

from __future__ import annotations

import hmac
import ipaddress
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from ppd_ros.errors import PpdError

SHORTEST_SECRET = 16  # characters; nothing limits the rate of guesses
NOWHERE = ("192.0.2.1", 9)  # reserved for examples; routed like any address beyond this network


@dataclass(frozen=True)
class Access:
    host: str  # that is listened on
    secret: str  # "" if none is needed

    @classmethod
    def on(cls, host: str, secret: str = "") -> Access:
        """Beyond loopback there is always a secret."""
        if 0 < len(secret) < SHORTEST_SECRET:
            raise PpdError(
                f"the secret has {len(secret)} characters; give {SHORTEST_SECRET} or more"
            )
        return cls(host, secret or ("" if _is_loopback(host) else secrets.token_urlsafe(16)))

    def knows_host(self, header: str) -> bool:
        """Another site can point its own name at this machine, but cannot be one of these."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if _is_loopback(self.host) and not self.secret:
            return _is_loopback(name)
        own = socket.gethostname().lower()
        return bool(_address(name)) or name in ("localhost", self.host.lower(), own, f"{own}.local")

    def knows_origin(self, origin: str, host: str) -> bool:
        return origin in (f"http://{host}", f"https://{host}")

    def admits(self, secret: str) -> bool:
        given = secret.encode(errors="replace")
        return not self.secret or hmac.compare_digest(given, self.secret.encode())

    def link(self, port: int) -> str:
        """The secret follows `#`, which browsers keep out of requests."""
        address = _address(self.host)
        host = (
            _own_address() if not self.host or (address and address.is_unspecified) else self.host
        )
        host = f"[{host}]" if ":" in host else host
        return f"http://{host}:{port}/" + (self.secret and f"#{quote(self.secret, safe='')}")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(name)
    return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


def _own_address() -> str:
    """That of the default route. Connecting a datagram socket sends nothing."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(NOWHERE)
        return probe.getsockname()[0]
    return f"{socket.gethostname()}.local"
