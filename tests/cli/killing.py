"""Runs a command in a process of its own, which is killed as a power cut would."""

import itertools
import multiprocessing
import os
import signal
import sys
import time

import torch

from vitdemo import cli
from vitdemo.app import launch

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["vitdemo.api.audit", "vitdemo.training.classifier", "vitdemo.training.captioner", __name__]
)


def _two_views(build=launch.build, **options):
    """A whole page would take minutes to export."""
    page = build(**options)
    kept = ("anatomy", "experiment", "closeup")  # the last has nothing to show without a curve
    page.bindings = [each for each in page.bindings if each.name in kept]
    return page


def _run(arguments, folder, change, changes):
    """It dies just before its change number `change` to the files under `folder`."""
    counter = itertools.count(1)

    def watch(event, details):
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir"):
            if isinstance(details[0], int) or str(folder) not in os.path.realpath(details[0]):
                return
            changes.value = next(counter)
            if changes.value == change:
                os.kill(os.getpid(), signal.SIGKILL)

    os.chdir(folder)
    os.environ["VITDEMO_CACHE"] = str(folder / "cache")
    torch.set_num_threads(1)
    sys.argv = ["vitdemo", *map(str, arguments)]
    launch.build = _two_views
    sys.addaudithook(watch)
    cli.main()


def run(arguments, folder, *, change=None, seconds=None):
    """The exit code, the changes that it made to files, and its seconds."""
    changes = FORKS.RawValue("i")
    (process := FORKS.Process(target=_run, args=(arguments, folder, change, changes))).start()
    started = time.monotonic()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode, changes.value, time.monotonic() - started
