"""The private folder in which this process keeps its visitors' files, until it is stopped."""

import os
import shutil
import signal
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from types import FrameType


def server_folder() -> Path:
    folder = Path(_temporary().name)
    folder.mkdir(mode=0o700, exist_ok=True)  # the system may clear it away after some idle days
    return folder


@cache
def _temporary() -> TemporaryDirectory[str]:
    parent = Path(os.environ.get("GRADIO_TEMP_DIR") or gettempdir()).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(prefix="vitdemo-", dir=parent)


def keep_uploads_apart() -> None:
    """By default, equal uploads to two Gradio apps are one file, which either app may delete."""
    os.environ["GRADIO_TEMP_DIR"] = str(server_folder() / "uploads")


def delete_when_stopped() -> None:
    """Python deletes the folder after Ctrl-C, but not after `kill` or the close of its terminal."""
    folder = server_folder()
    server = os.getpid()

    def delete_and_stop(number: int, _frame: FrameType | None) -> None:
        if os.getpid() == server:  # a forked worker inherits this handler
            shutil.rmtree(folder, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for number in signal.Signals:
        is_a_stop = number.name in ("SIGTERM", "SIGHUP")  # Windows has no SIGHUP
        if is_a_stop and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` ignores SIGHUP
            signal.signal(number, delete_and_stop)
