"""The scanned pages of a PDF as pictures, which every model with vision can read.

The PDF itself is never sent: one that a provider refuses would fail every later request of its conversation.
"""

import base64
import json
from dataclasses import dataclass, field

from core.errors import Refused

_MAX_OUTPUT_CHARACTERS = 40_000_000
# A scanner's stamp or a page number does not make a page text, nor does a logo make it a scan.
RENDER = """
import base64, io, json, os, sys
import pypdfium2
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
left = int(sys.argv[1])
for number, page in enumerate(pypdfium2.PdfDocument(sys.stdin.buffer.read()), 1):
    if len(page.get_textpage().get_text_bounded().strip()) > 200:
        continue
    width, height = page.get_size()
    pictures = [each.get_bounds() for each in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])]
    if sum((right - x) * (top - y) for x, y, right, top in pictures) < width * height / 10:
        continue
    jpeg = io.BytesIO()
    if left > 0:
        page.render(scale=1600 / max(width, height)).to_pil().convert("RGB").save(jpeg, "JPEG", quality=90)
    left -= 1
    print(json.dumps([number, base64.b64encode(jpeg.getvalue()).decode()]))
"""
"""A program for the sandbox. It prints a line for each scanned page, with a picture for the first few."""


@dataclass
class ScannedPages:
    """What `RENDER` prints, as it arrives."""

    _pieces: list[str] = field(default_factory=list)
    _characters: int = 0

    def add(self, piece: str) -> None:
        self._characters += len(piece)
        if self._characters <= _MAX_OUTPUT_CHARACTERS:
            self._pieces.append(piece)

    def pictures(self) -> dict[int, bytes]:
        """Return each scanned page's picture by its number. It is empty for a page that was not drawn."""
        if self._characters > _MAX_OUTPUT_CHARACTERS:
            raise Refused("its scanned pages are too large")
        lines = map(json.loads, "".join(self._pieces).splitlines())
        return {int(number): base64.b64decode(picture) for number, picture in lines}
