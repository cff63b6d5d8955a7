"""Explains to the user why the engine's process ended."""

from .installer.needs import missing_dlls
from .messages import EngineError, tr

# subprocess gives minus the signal on Linux and macOS, and an NTSTATUS code on Windows.
_SIGKILL = -9  #: What the system sends when it runs out of memory.
_NO_MEMORY = {0xC0000017, 0xC000012D}
_BAD_DLL = {0xC000007B, 0xC0000135, 0xC0000139}  #: Damaged, not found, and too old.
_CRASH_SIGNALS = {-4, -6, -7, -8, -10, -11}  #: SIGILL, SIGABRT, SIGBUS (two), SIGFPE and SIGSEGV.
_FIRST_NTSTATUS_ERROR = 0xC0000000


def died(status: int, last_line: str) -> EngineError:
    """The error for an exit status. `last_line` is the last line printed since the last answer."""
    if status == _SIGKILL or status in _NO_MEMORY:
        sentence = tr(
            "The engine was killed (status {status}), most likely for lack of memory; nothing saved"
            " is lost, so close other programs, and try again."
        )
    elif status in _BAD_DLL:
        sentence = tr(
            "The engine's Python could not load a DLL (status {status}); install Microsoft's latest"
            " Visual C++ Redistributable (x64), or else install the engine again."
        )
    elif status in _CRASH_SIGNALS or status >= _FIRST_NTSTATUS_ERROR:
        sentence = tr(
            "The engine crashed (status {status}); nothing saved is lost, so try again, and install"
            " the engine again if it keeps crashing."
        )
    elif status > 0 and last_line and missing_dlls():
        sentence = tr(
            "The engine stopped with an error ({line}), and Windows lacks Microsoft's latest Visual"
            " C++ Redistributable (x64); install that, and try again."
        )
    elif status > 0 and last_line:
        sentence = tr(
            "The engine stopped with an error ({line}); install the engine again, or see the Route"
            " Predictor log for the details."
        )
    else:
        sentence = tr(
            "The engine was stopped (status {status}), perhaps by another program; nothing saved is"
            " lost, so try again."
        )
    shown = f"0x{status:X}" if status >= _FIRST_NTSTATUS_ERROR else str(status)
    return EngineError(sentence.format(status=shown, line=last_line), "Died")
