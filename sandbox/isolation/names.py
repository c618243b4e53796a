"""Answers the DNS questions of `setup` with stand-in addresses, so that a connection tells which name it is for."""

import struct
from ipaddress import IPv4Address

from sandbox.isolation.namespace import OWN_ADDRESS
from sandbox.isolation.policy import Policy

_HEADER_SIZE = 12
_TYPE_A = b"\0\1"
_FOUND = 0x8180
_NO_SUCH_NAME = 0x8183
_MOST_NAMES = 60_000


class Names:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._stand_ins: dict[str, IPv4Address] = {}
        self._hosts: dict[str, str] = {}

    def host_at(self, address: str) -> str:
        """Return the name that an address stands in for, or else the address itself."""
        return self._hosts.get(address, address)

    async def answer(self, query: bytes) -> bytes:
        """Return the reply to one query. Raises ValueError if it is malformed."""
        name, end = _name_in(query)
        question = query[_HEADER_SIZE : end + 4]
        if len(self._hosts) >= _MOST_NAMES or not await self._policy.resolve(name):
            return query[:2] + struct.pack("!5H", _NO_SUCH_NAME, 1, 0, 0, 0) + question
        if query[end : end + 2] != _TYPE_A:
            return query[:2] + struct.pack("!5H", _FOUND, 1, 0, 0, 0) + question
        stand_in = self._stand_ins.setdefault(name, IPv4Address(OWN_ADDRESS) + 1 + len(self._stand_ins))
        self._hosts[str(stand_in)] = name
        record = struct.pack("!HHHIH", 0xC000 | _HEADER_SIZE, 1, 1, 3600, 4) + stand_in.packed
        return query[:2] + struct.pack("!5H", _FOUND, 1, 1, 0, 0) + question + record


def _name_in(query: bytes) -> tuple[str, int]:
    """Return the name that is asked for, and where it ends."""
    labels = []
    at = _HEADER_SIZE
    while at < len(query) and query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode("ascii"))
        at += 1 + query[at]
    if at + 5 > len(query):
        raise ValueError("The query is cut short.")
    return ".".join(labels).lower(), at + 1
