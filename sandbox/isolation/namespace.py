"""Prepares an empty network namespace for `setup`, and hands its sockets to the gateway outside.

    python namespace.py SOCKET PORT,PORT [COMMAND...]

Every IPv4 address becomes local, so a connection to any of them arrives at one of the gateway's listeners. The
namespace has no other way out. This runs as a script, also in containers, so it uses the standard library alone.
"""

import ctypes
import os
import signal
import socket
import struct
import sys

# From a range that is reserved for benchmarks. Resolvers ask for IPv4 only where there is more than 127.0.0.1.
OWN_ADDRESS = "198.18.0.1"
_LOOPBACK = 1
_RTM_NEWLINK = 16
_RTM_NEWADDR = 20
_RTM_NEWROUTE = 24
_REQUEST_WITH_ACK = 0x005
_CREATE = 0x400
_SO_ATTACH_FILTER = 26
_PR_CAP_AMBIENT = 47
_CLEAR_ALL = 4
# A packet filter that keeps the kernel's answer to a connection at a closed port: RST and ACK, with sequence number 0.
_ONLY_REFUSALS = (
    (0x30, 0, 0, 33),  # load the TCP flags
    (0x15, 0, 3, 0x14),
    (0x20, 0, 0, 24),  # load the sequence number
    (0x15, 0, 1, 0),
    (0x06, 0, 0, 40),  # keep the headers
    (0x06, 0, 0, 0),  # drop
)


def _configure(kind: int, flags: int, body: bytes) -> None:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(body), kind, _REQUEST_WITH_ACK | flags, 1, 0) + body)
        (error,) = struct.unpack_from("i", kernel.recv(4096), 16)
    if error:
        raise OSError(-error, os.strerror(-error))


def _make_every_address_local() -> None:
    # ip link set lo up
    _configure(_RTM_NEWLINK, 0, struct.pack("BxHiII", 0, 0, _LOOPBACK, 1, 1))
    # ip address add OWN_ADDRESS/32 dev lo
    address = struct.pack("BBBBIHH", socket.AF_INET, 32, 0, 0, _LOOPBACK, 8, 2) + socket.inet_aton(OWN_ADDRESS)
    _configure(_RTM_NEWADDR, _CREATE, address)
    # ip route add local default dev lo
    route = struct.pack("8BIHHI", socket.AF_INET, 0, 0, 0, 255, 3, 254, 2, 0, 8, 4, _LOOPBACK)
    _configure(_RTM_NEWROUTE, _CREATE, route)


def _refusal_watch() -> socket.socket:
    watch = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _ONLY_REFUSALS))
    watch.setsockopt(
        socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(_ONLY_REFUSALS), ctypes.addressof(program))
    )
    return watch


def _hand_over(path: str, ports: list[int]) -> None:
    names = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    sockets = [names, _refusal_watch(), *(socket.create_server(("", port), backlog=1024) for port in ports)]
    with socket.socket(socket.AF_UNIX) as gateway:
        gateway.connect(path)
        socket.send_fds(gateway, [b"."], [each.fileno() for each in sockets])
    for each in sockets:
        each.close()


def main(path: str, ports: str, *command: str) -> None:
    """Prepare the namespace, then become the command. With none, keep the namespace alive until the input ends."""
    try:
        _make_every_address_local()
        _hand_over(path, [int(port) for port in ports.split(",")])
    except OSError as error:
        sys.exit(
            f"The network of `setup` could not be filtered ({error}). Allow network namespaces to be configured, or "
            "set `sandbox.setup_network: open`, which lets `setup` reach this machine and its private network."
        )
    if not command:
        sys.stdin.read()
        return
    ctypes.CDLL(None).prctl(_PR_CAP_AMBIENT, *map(ctypes.c_ulong, (_CLEAR_ALL, 0, 0, 0)))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
