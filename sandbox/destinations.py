"""The hosts and ports that `setup` may be allowed to reach, and which addresses are public."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Self
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

USUAL_PORTS = (22, 80, 443, 9418)  # SSH, HTTP, HTTPS and git
_ENTRY = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:./]+)\]|(?P<host>[\w*./-]+))(?::(?P<port>\d{1,5}))?", re.ASCII)
_NAME = re.compile(r"(\*\.)?([\w-]{1,63}\.)*[\w-]*[a-z][\w-]*", re.ASCII)
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks4a": 1080, "socks5": 1080, "socks5h": 1080}
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Azure's host agent answers at a public number, and older Pythons count most of 192.0.0.0/24 as public.
_NOT_PUBLIC = (ip_network("168.63.129.16/32"), ip_network("192.0.0.0/24"))


def is_public(address: Address) -> bool:
    """Return whether an address is on the internet. One that wraps an IPv4 address is judged as that address."""
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)
    wrapped = address.ipv4_mapped or address.sixtofour
    if address in _NAT64:
        wrapped = IPv4Address(address.packed[-4:])
    if wrapped:
        return is_public(wrapped)
    return address.is_global and address in _GLOBAL_UNICAST


@dataclass(frozen=True)
class Destination:
    host: str
    """A name, `*.` and a domain, an address, or a range of addresses."""
    port: int | None = None
    """None stands for the usual ports."""

    @classmethod
    def parse(cls, entry: str) -> Self:
        """Read an entry of `sandbox.setup_hosts`."""
        match = _ENTRY.fullmatch(entry.lower())
        if match:
            host = match["bracketed"] or match["host"]
            port = int(match["port"]) if match["port"] else None
            with suppress(ValueError):
                if (_NAME.fullmatch(host) or ip_network(host)) and (port is None or 0 < port < 65536):
                    return cls(host, port)
        raise ValueError(
            f"{entry!r} is not a host. Write a name, an address or a range, with a port if need be: "
            "git.corp.example, *.corp.example, localhost:3141 or 10.1.0.0/16:8081"
        )

    @classmethod
    def of_url(cls, url: str) -> Self | None:
        """Return where a URL leads, or None if it names no single host and port."""
        try:
            parts = urlsplit(url)
            port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
        except ValueError:
            return None
        if not parts.hostname or not port or "*" in parts.hostname:
            return None
        return cls(parts.hostname, port)

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port,) if self.port else USUAL_PORTS

    def covers(self, name: str, address: Address) -> bool:
        """Return whether this is the host with that name, at that address."""
        try:
            return address in ip_network(self.host)
        except ValueError:
            return fnmatchcase(name, self.host)

    @property
    def is_one_name(self) -> bool:
        with suppress(ValueError):
            ip_address(self.host.partition("/")[0])
            return False
        return "*" not in self.host

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host
