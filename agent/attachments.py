"""Attached files as parts of a message. What cannot be read becomes a note, so that the model knows what it lacks."""

import asyncio
import base64
import io
import logging
import re
import sys
import sysconfig
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import PIL.Image
import PIL.ImageOps

from agent.messages import Image, Text
from agent.scans import RENDER, ScannedPages
from core.encoding import decode
from core.errors import Refused, ThreadsmithError
from core.files import MAX_FILE_BYTES, Attachment
from core.markdown import clip, code, fenced
from core.redaction import redact
from core.text import without_terminal_codes
from sandbox import notebooks
from sandbox.isolation.command import Command, Isolation

MAX_FILES = 20
MAX_IMAGES = 10
MAX_PIXELS = 64_000_000
MAX_SIDE = 2000
MAX_IMAGE_BYTES = 1_500_000  # ten of them, in base64, leave room in a request of 32 MB
MAX_FILE_CHARACTERS = 30_000
MAX_CHARACTERS = 100_000
CONVERSION_SECONDS = 60.0
CONVERSION_MEMORY_MB = 1024
_AT_ONCE = 3
_DAMAGED = 3
_BOTH_ENDS = "from its start and its end"
_CONVERT = (Path(__file__).parent / "conversion.py.txt").read_text(encoding="utf-8")
_OFFICE_FOLDERS = (b"word/", b"xl/", b"ppt/")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_HTML = re.compile(r"\s*+(<\?xml[^>]*>\s*+|<!--[^>]*>\s*+)*+<(!doctype html|html)\b", re.IGNORECASE)
# Our own Python and libraries where they can run; in a container where they cannot, the image's.
_WITH_PYTHON = """\
if "$0" -S -c '' 2>/dev/null; then PYTHONPATH="$1" exec "$0" -c "$2" "$3"; fi
exec python3 -c "$2" "$3"
"""

Content = str | Image | ThreadsmithError
Pieces = dict[str, Content]
"""What a file holds, by the words that follow its name, such as ", page 2"."""

log = logging.getLogger(__name__)


async def read_attachments(
    files: Sequence[Attachment],
    download: Callable[[Attachment], Awaitable[bytes]],
    isolation: Isolation,
    *,
    vision: bool,
    images_so_far: int = 0,
) -> list[Text | Image]:
    """Read the files in order, each under its name. `images_so_far` counts those already in the conversation."""
    files = list({file.url: file for file in files}.values())
    turns = asyncio.Semaphore(_AT_ONCE)

    async def read(file: Attachment) -> Pieces:
        try:
            async with turns:
                return await _pieces(await download(file), isolation, vision)
        except ThreadsmithError as error:
            return {"": error}
        except Exception:
            log.exception("An attachment could not be read")
            return {"": Refused("reading it failed unexpectedly")}

    parts: list[Text | Image] = []
    images = images_so_far
    room = MAX_CHARACTERS
    titled: list[tuple[str, Content]] = []
    for file, pieces in zip(files, await asyncio.gather(*map(read, files[:MAX_FILES])), strict=False):
        titled += [(f"Attachment {code(clip(file.name, 100))}{where}", content) for where, content in pieces.items()]
    for title, content in titled:
        if isinstance(content, Image) and images < MAX_IMAGES:
            parts += [Text(f"{title}:"), content]
            images += 1
        elif isinstance(content, str) and room > 0:
            kept = min(len(content), MAX_FILE_CHARACTERS, room)
            parts.append(Text(_excerpt(title, content, kept)))
            room -= kept
        else:
            parts.append(Text(f"{title} was not read: {_reason(content)}."))
    if len(files) > MAX_FILES:
        parts.append(Text(f"Only the first {MAX_FILES} of {len(files)} attachments were read."))
    return parts


def omissions(parts: Sequence[Text | Image]) -> list[str]:
    """Return a sentence for each attachment among these parts that was cut or not read."""
    headings = [part.text.partition("\n")[0] for part in parts if isinstance(part, Text)]
    cut = [heading.removesuffix(":") + "." for heading in headings if heading.endswith(f"{_BOTH_ENDS}:")]
    return cut + [heading for heading in headings if not heading.endswith(":")]


def _reason(content: Content) -> str:
    if isinstance(content, Image):
        return f"a conversation holds at most {MAX_IMAGES} images"
    if isinstance(content, str):
        return f"those before it used up the limit of {MAX_CHARACTERS:,} characters"
    return clip(str(content), 400).rstrip(".")


def _excerpt(title: str, text: str, limit: int) -> str:
    if len(text) <= limit:
        return f"{title}:\n{fenced(text)}"
    tail = limit // 3  # a log ends with what went wrong
    kept = f"{text[: limit - tail]}\n[… cut here …]\n{text[len(text) - tail :]}"
    return f"{title}, cut to {limit:,} characters {_BOTH_ENDS}:\n{fenced(kept)}"


async def _pieces(data: bytes, isolation: Isolation, vision: bool) -> Pieces:
    content = await _content(data, isolation, vision)
    pieces: Pieces = {}
    if isinstance(content, Image) or content.strip():
        pieces[""] = content
    if _is_pdf(data):
        pieces |= await _scanned_pages(data, isolation, vision)
    if not pieces:
        raise Refused("it holds no text")
    return pieces


def _is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip().startswith(b"%PDF-")


async def _scanned_pages(pdf: bytes, isolation: Isolation, vision: bool) -> Pieces:
    pages = ScannedPages()
    try:
        await _converted(pdf, str(MAX_IMAGES if vision else 0), isolation, RENDER, pages.add)
        pictures = pages.pictures()
    except Refused as error:
        return {", where it is a scan,": error}
    pieces: Pieces = {}
    for number, picture in pictures.items():
        if picture:
            pieces[f", page {number}"] = await asyncio.to_thread(_image, picture)
    left_out = [str(number) for number, picture in pictures.items() if not picture]
    if left_out:
        reason = f"a conversation holds at most {MAX_IMAGES} images"
        if not vision:
            reason = "this model cannot view a scan (agent.supports_vision is false)"
        pieces[f", scanned on page {clip(', '.join(left_out), 100)},"] = Refused(reason)
    return pieces


async def _content(data: bytes, isolation: Isolation, vision: bool) -> str | Image:
    if len(data) > MAX_FILE_BYTES:
        raise Refused(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
    if not data:
        raise Refused("it is empty")
    if data.startswith((b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")) or data[:4] + data[8:12] == b"RIFFWEBP":
        if not vision:
            raise Refused("it is an image, which this model cannot view (agent.supports_vision is false)")
        return await asyncio.to_thread(_image, data)
    if _is_pdf(data):
        text = await _converted(data, "PdfConverter", isolation)
    elif data.startswith(b"PK\x03\x04") and any(folder in data for folder in _OFFICE_FOLDERS):
        text = await _converted(data, "Office", isolation)
    elif data.startswith(_OLD_OFFICE):
        raise Refused("it is an Office file in an old format, or has a password. Save it as docx, xlsx or pptx")
    else:
        text = await _text(data, isolation)
    return text


async def _text(data: bytes, isolation: Isolation) -> str:
    decoded = await asyncio.to_thread(decode, data)
    if decoded.is_binary:
        raise Refused("it is not a PNG, JPEG, GIF, WebP, PDF, docx, xlsx, pptx or text file: it holds NUL bytes")
    text = decoded.text
    if _HTML.match(text):
        # A page that is all script has no Markdown, and its source is then what was meant.
        text = (await _converted(text.encode(), "HtmlConverter", isolation)).strip() or text
    elif '"nbformat"' in text:
        cells = await asyncio.to_thread(notebooks.view, text)
        text = cells or text
    if decoded.note:
        text = f"[This file is {decoded.note}.]\n{text}"
    return await asyncio.to_thread(lambda: redact(without_terminal_codes(text)))


def _image(data: bytes) -> Image:
    """Encode an image anew, always: one that the API refuses would fail every later request of its conversation."""
    too_many_pixels = Refused(f"the image has more than {MAX_PIXELS // 10**6} million pixels")
    try:
        opened = PIL.Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
        if opened.width * opened.height > MAX_PIXELS:
            raise too_many_pixels
        opened.draft("RGB", (MAX_SIDE, MAX_SIDE))
        upright = PIL.ImageOps.exif_transpose(opened)
        # Converting 16-bit grey would clip it to white.
        if upright.mode == "I;16":
            upright = upright.point(lambda grey: grey / 256)
        picture = upright.convert("RGBA")
    except PIL.Image.DecompressionBombError:
        raise too_many_pixels from None
    except (OSError, SyntaxError, ValueError):
        raise Refused("the image is damaged") from None
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    flat = PIL.Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    kind = "jpeg" if opened.format in ("JPEG", "MPO") else "png"  # screenshots keep their sharp text
    while True:
        encoded = io.BytesIO()
        flat.save(encoded, kind, quality=85, compress_level=3)
        if encoded.tell() <= MAX_IMAGE_BYTES:
            return Image(f"image/{kind}", base64.b64encode(encoded.getvalue()).decode())
        if kind == "jpeg":
            flat = flat.reduce(2)
        kind = "jpeg"


async def _converted(
    data: bytes,
    argument: str,
    isolation: Isolation,
    program: str = _CONVERT,
    on_output: Callable[[str], None] | None = None,
) -> str:
    python = Path(sys.executable).resolve()
    libraries = Path(sysconfig.get_path("purelib")).resolve()
    ours = (Path(sys.base_prefix).resolve(), libraries) if sys.platform == "linux" else ()
    with TemporaryDirectory() as folder:
        empty = Path(folder, "empty")
        empty.mkdir()
        command = Command(
            ("sh", "-c", _WITH_PYTHON, str(python), str(libraries), program, argument),
            checkout=empty,
            home=empty,
            env={"PYTHONWARNINGS": "ignore", "OPENBLAS_NUM_THREADS": "1"},
            timeout=CONVERSION_SECONDS,
            memory_mb=CONVERSION_MEMORY_MB,
            stdin=data,
            on_output=on_output,
            read_only=tuple(path for path in ours if not path.is_relative_to("/usr")),  # a sandbox has its own /usr
        )
        done = await isolation.run(command)
    if done.exit_code == _DAMAGED:
        raise Refused("it is damaged, protected by a password, or too large once unpacked")
    if done.exit_code:
        last_line = done.output.strip().rpartition("\n")[2].strip("[].")
        raise Refused(f"markitdown could not convert it in the sandbox ({last_line})")
    return done.output
