"""Asks an Overpass server for roads, within the rules of its manual's chapter "Commons"."""

import gzip
import html
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import Any, BinaryIO
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener, getproxies, proxy_bypass

from ..core.errors import InputError
from ..core.progress import Progress
from ..reading.table import Bounds
from .rules import ACCESS_TAGS

_HEADERS = {"User-Agent": "RoutePredictor (QGIS plugin)", "Accept-Encoding": "gzip"}
#: What the query declares that it needs. The more it asks, the sooner a busy server refuses it.
_RUN_TIME_S, _MEMORY_BYTES = 300, 1 << 30
_SILENCE_S = _RUN_TIME_S + 60  #: A request may also wait in the server's queue.
#: 429 means that the user has no free slot, and 504 that the server has no room for the query.
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
_TRIES = 3
_USUAL_WAIT_S, _LONGEST_WAIT_S = 30.0, 120.0
_WAIT_STEP_S = 0.25
_CHUNK_BYTES = 1 << 16
_TAIL_BYTES = 4096  #: Enough for a closing remark.
_REMARK = re.compile(r"<remark>\s*(.*?)[.\s]*</remark>", re.DOTALL)

#: Any of these can open a path to motor vehicles.
_MOTOR_TAGS = sorted({*ACCESS_TAGS["taxi"], *ACCESS_TAGS["bus"]} - {"access"})
_ALL_WAYS = ("[highway]", "[route=ferry]")
_MOTOR_WAYS = (
    '[highway][highway!~"^(footway|steps|path|cycleway|bridleway|pedestrian|corridor|platform)$"]',
    *(f"[highway][{key}]" for key in _MOTOR_TAGS),
    "[route=ferry]",
)


class _NoRedirects(HTTPRedirectHandler):
    """The query goes only to the server that the user agreed to."""

    def redirect_request(self, *_: Any) -> None:
        return None


def host_of(server: str) -> str:
    """A server's name for messages. The rest of its address may hold a key."""
    try:
        parts = urlsplit(server)
        is_sound = parts.scheme in ("http", "https") and parts.port != 0 and not parts.username
        if is_sound and parts.hostname and re.fullmatch("[!-~]+", server):
            return parts.hostname
    except ValueError:
        pass
    raise InputError(
        "The Overpass server's address is not understood; write it as"
        " https://example.org/api/interpreter."
    )


def roads_query(box: Bounds, *, with_paths: bool) -> str:
    """Overpass QL for the nodes, the ways and their turn restrictions, each sorted by id."""
    west, south, east, north = box
    filters = _ALL_WAYS if with_paths else _MOTOR_WAYS
    ways = "".join(f"way{each}({south},{west},{north},{east});" for each in filters)
    return (
        f"[out:xml][timeout:{_RUN_TIME_S}][maxsize:{_MEMORY_BYTES}];"
        f"({ways})->.roads;"
        "node(w.roads);out skel;"
        ".roads out body;"
        'rel(bw.roads)[type~"^restriction"];out body;'
    )


def download(server: str, query: str, file: BinaryIO, progress: Progress) -> None:
    """Write the answer's XML to a file. An answer that is not whole raises `InputError`."""
    host, tail = host_of(server), b""
    for chunk in _answer(server, query, progress):
        file.write(chunk)
        tail = (tail + chunk)[-_TAIL_BYTES:]
    # A query that runs out of time or memory still gets the status 200, with a remark at the end.
    if remark := _REMARK.search(tail.decode(errors="replace")):
        raise InputError(
            f"{host} gave up ({html.unescape(remark[1])[:200]}); choose a smaller area, or try"
            " again later."
        )
    if not tail.rstrip().endswith(b"</osm>"):
        raise InputError(
            f"The answer of {host} was cut short, or is not OpenStreetMap data; check the"
            " server's address, and try again."
        )


def _answer(server: str, query: str, progress: Progress) -> Iterator[bytes]:
    with _explaining_failure(host_of(server)), _open(server, query, progress) as response:
        is_packed = response.headers.get("Content-Encoding", "").lower() == "gzip"
        body = gzip.GzipFile(fileobj=response) if is_packed else response
        while chunk := body.read(_CHUNK_BYTES):
            progress("Downloading the roads", 0.0)  # The server does not tell their size.
            yield chunk


def _open(server: str, query: str, progress: Progress) -> HTTPResponse:
    """Send the query, and again after a wait while the server is busy."""
    host = host_of(server)
    proxy = getproxies().get(urlsplit(server).scheme, "")
    if proxy.startswith("socks") and not proxy_bypass(host):
        raise InputError("Roads cannot be downloaded through a SOCKS proxy; set an HTTP proxy.")
    for attempt in range(1, _TRIES + 1):
        progress(f"Waiting for {host}", 0.0)
        request = Request(server, urlencode({"data": query}).encode(), _HEADERS)
        try:
            return build_opener(_NoRedirects).open(request, timeout=_SILENCE_S)
        except HTTPError as error:
            error.close()
            if error.code not in _BUSY:
                raise
            wait_s = _wait_s(error.headers.get("Retry-After", "").strip())
        if attempt == _TRIES or wait_s > _LONGEST_WAIT_S:
            break
        end = time.monotonic() + wait_s
        while (left_s := end - time.monotonic()) > 0:
            progress(f"{host} is busy: waiting {wait_s:.0f} s to ask again", 1 - left_s / wait_s)
            time.sleep(min(left_s, _WAIT_STEP_S))
    raise InputError(
        f"{host} is too busy; try again in {max(wait_s / 60, 2):,.0f} minutes, or choose another"
        " server."
    )


def _wait_s(retry_after: str) -> float:
    """The header Retry-After holds seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return mktime_tz(date) - time.time() if date else _USUAL_WAIT_S


@contextmanager
def _explaining_failure(host: str) -> Iterator[None]:
    try:
        yield
    except HTTPError as error:
        raise InputError(
            f"{host} answered {error.code} ({error.reason}); check the server's address, which"
            " usually ends in /api/interpreter, or choose another server."
        ) from error
    except (OSError, HTTPException, EOFError, UnicodeError, zlib.error) as error:
        cause = str(getattr(error, "reason", error)).rstrip(".")[:200]
        raise InputError(
            f"The connection to {host} failed ({cause}); check the network and the proxy, and try"
            " again."
        ) from error
