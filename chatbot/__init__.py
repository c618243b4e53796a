"""This package holds the command line, the server, the chat platforms and the dialog."""

from pathlib import Path

DEFAULT_CONFIG = Path("threadsmith.yml")
