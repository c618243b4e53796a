"""Short stable digests."""

import hashlib


def digest(*parts: str) -> str:
    """Return a short stable name for these strings, safe in a path, a label or a URL."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:20]
