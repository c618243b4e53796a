"""One repository's segments on disk. Any of them may vanish at any time: what is missing is simply read again."""

import os
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from sandbox.index.segment import Segment, keys_in

MAX_CACHE_BYTES = 2 * 2**30
MAX_SPARE_SEGMENTS = 64
MAX_SMALL_SEGMENTS = 16
_SMALL_BYTES = 2**19
_MIN_LIVE_SHARE = 0.25
_ABANDONED_SECONDS = 3600


class SegmentCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._loaded: WeakValueDictionary[Path, Segment] = WeakValueDictionary()

    def gather(self, keys: list[str]) -> tuple[dict[Path, Segment], list[str]]:
        """Return the segments that hold these keys, and the keys that none holds."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        wanted = set(keys)
        missing = set(keys)
        found = {}
        for path, status in _latest_first(self.folder, "*.segment"):
            if not missing:
                break
            try:
                known = self._loaded.get(path)
                held = known.keys if known else keys_in(path)
                # A large segment that is mostly outdated costs every search more than reading the rest again.
                outdated = len(wanted.intersection(held)) < _MIN_LIVE_SHARE * len(held)
                if missing.isdisjoint(held) or (outdated and status.st_size > _SMALL_BYTES):
                    continue
                found[path] = self._loaded[path] = known or Segment.load(path)
                missing.difference_update(held)
                os.utime(path)
            except (ValueError, OSError):
                path.unlink(missing_ok=True)
        return found, [key for key in keys if key in missing]

    def drop_fragments(self, used: dict[Path, Segment]) -> bool:
        """Drop the small segments that each commit adds, once there are many, so that they are read again as one."""
        small = [path for path, segment in used.items() if segment.postings.nbytes < _SMALL_BYTES]
        if len(small) <= MAX_SMALL_SEGMENTS:
            return False
        for path in small:
            path.unlink(missing_ok=True)
        return True

    def trim(self, used: dict[Path, Segment]) -> None:
        """Delete what was used least recently, of this repository and of all in the cache."""
        cache = self.folder.parent
        doomed = [path for path, _ in _latest_first(self.folder, "*.segment") if path not in used][MAX_SPARE_SEGMENTS:]
        total = 0
        for path, status in _latest_first(cache, "*/*.segment"):
            total += status.st_size
            if total > MAX_CACHE_BYTES and path not in used:
                doomed.append(path)
        abandoned = time.time() - _ABANDONED_SECONDS
        doomed += [path for path, status in _latest_first(cache, "*/*.partial") if status.st_mtime < abandoned]
        for path in doomed:
            path.unlink(missing_ok=True)


def _latest_first(folder: Path, pattern: str) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):
            found.append((path, path.stat()))
    return sorted(found, key=lambda item: -item[1].st_mtime)
