"""This module reads lines without holding up the event loop, or the exit."""

import asyncio
import io
import sys
import threading


async def read_line(prompt: str) -> str | None:
    """Read a line, or return None at the end of the input.

    A piped line is echoed, so that the output reads as a conversation.
    """
    if isinstance(sys.stdin, io.TextIOWrapper) and sys.stdin.errors != "replace":
        sys.stdin.reconfigure(errors="replace")
    loop = asyncio.get_running_loop()
    line: asyncio.Future[str | None] = loop.create_future()

    def read() -> None:
        try:
            text: str | None = input(prompt if sys.stdin.isatty() else "")
        except EOFError:
            text = None
        loop.call_soon_threadsafe(lambda: None if line.done() else line.set_result(text))

    threading.Thread(target=read, daemon=True).start()
    text = await line
    if text and not sys.stdin.isatty():
        print(f"{prompt}{text}\n", flush=True)
    return text
