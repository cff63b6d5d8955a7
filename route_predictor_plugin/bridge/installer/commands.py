"""Runs the installer's commands: logged, cancellable, and through QGIS's proxy."""

import re
import subprocess  # nosec B404
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote, urlsplit

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy

from ..messages import cancelled, log

Command: TypeAlias = list[str | Path]

_POLL_S = 0.1
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    printed: str


def run_command(
    command: Command, variables: Mapping[str, str], should_stop: Callable[[], bool]
) -> Outcome:
    """Wait for a command. `should_stop` is called ten times a second while it runs."""
    log(" ".join(map(str, command)))
    with tempfile.TemporaryFile() as output:
        try:
            # No shell is involved, so no argument is ever read as a command.
            child = subprocess.Popen(  # nosec B603
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=variables,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            log(str(error))
            return Outcome(False, str(error))
        try:
            while child.poll() is None:
                if should_stop():
                    raise cancelled()
                time.sleep(_POLL_S)
        finally:
            child.kill()
            child.wait()
        output.seek(0)
        printed = _CREDENTIALS.sub("***@", output.read().decode(errors="replace").strip())
    log(printed)
    return Outcome(child.returncode == 0, printed)


def proxy_variables() -> dict[str, str]:
    """The proxy of Settings ▸ Options ▸ Network. pip and uv find the system's by themselves."""
    manager = QgsNetworkAccessManager.instance()
    manager.setupDefaultProxyAndCache()  # A pooled thread keeps the settings that it first read.
    proxy = manager.fallbackProxy()
    kinds = QNetworkProxy.ProxyType
    schemes = {
        kinds.HttpProxy: "http",
        kinds.HttpCachingProxy: "http",
        kinds.Socks5Proxy: "socks5h",
    }
    if proxy.type() not in schemes or not proxy.hostName():
        return {}
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@"
    address = f"{login if proxy.user() else ''}{proxy.hostName()}:{proxy.port()}"
    found = dict.fromkeys(("http_proxy", "https_proxy"), f"{schemes[proxy.type()]}://{address}")
    if direct := [urlsplit(url).hostname or url for url in manager.noProxyList()]:
        found["no_proxy"] = ",".join(direct)
    # pip prefers the lower case, and uv the upper.
    return found | {name.upper(): value for name, value in found.items()}
