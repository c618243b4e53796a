"""Downloads an attachment without letting the credentials travel."""

import aiohttp
from yarl import URL

from core.errors import Refused, Unavailable
from core.files import MAX_FILE_BYTES
from core.retry import TIMEOUT_SECONDS, error_for_status, with_retries


async def download(url: str, *, origin: str, authorization: str | None = None) -> bytes:
    """Fetch a file that lives on `origin`. aiohttp drops the Authorization header if a redirect leaves it."""
    if not URL(url).absolute or URL(url).origin() != URL(origin).origin():
        raise Refused(f"it is not stored on {URL(origin).host}")
    headers = {"Authorization": authorization} if authorization else {}
    return await with_retries(lambda: _fetch(url, headers))


async def _fetch(url: str, headers: dict[str, str]) -> bytes:
    host = URL(url).host or url
    too_big = Refused(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), trust_env=True) as session,
            session.get(url, headers=headers) as response,
        ):
            if response.status >= 400:
                raise error_for_status(host, response.status, response.reason or "", response.headers)
            if response.content_type == "text/html" and not response.content_disposition:
                raise Refused(f"{host} answered with a web page, probably its login, instead of the file")
            if (response.content_length or 0) > MAX_FILE_BYTES:
                raise too_big
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > MAX_FILE_BYTES:
                    raise too_big
            return bytes(content)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable(f"{host} could not be reached ({type(error).__name__})") from error
