"""The app, served from the test's own process."""

from contextlib import contextmanager

from tests.processes import free_port
from vitdemo.app.launch import build


@contextmanager
def serving_here(*, local):
    """Gives its address."""
    blocks = build(data=None, own=None, device="cpu", local=local).blocks
    try:
        yield blocks.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True)[1]
    finally:
        blocks.close()
