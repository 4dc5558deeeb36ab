"""Loopback addresses for servers that a test or a suite starts."""

import contextlib
import socket


def free_addresses(count: int) -> list[str]:
    """Return distinct HOST:PORT pairs that nothing listens on."""
    with contextlib.ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]
