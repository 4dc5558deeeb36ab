"""Loopback addresses for servers that a test or a suite starts."""

import socket


def free_addresses(count: int) -> list[str]:
    """Return distinct HOST:PORT pairs that nothing listens on."""
    return [f"127.0.0.1:{port}" for port in free_ports(count)]


def free_ports(count: int) -> list[int]:
    return [_reserve_port() for _ in range(count)]


def _reserve_port() -> int:
    """Leave a port in TIME_WAIT: a server can ask for it by number, but no other process is handed it meanwhile."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])
