"""The stored messages of the views that train, from the app's own work on the bundled samples."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from vitdemo.app.serving.context import Context
from vitdemo.app.serving.visit import open_photo
from vitdemo.app.tabs.new_head import new_head
from vitdemo.data.samples import CIFAR10
from vitdemo.progress import finish
from vitdemo.views.new_head import NewHeadChoice


def result_of(work, **arguments):
    with TemporaryDirectory() as scratch:
        context = Context(open_photo(), "cpu", local=True, scratch=Path(scratch))
        return finish(work(context, **arguments))


def head_for_two_classes():
    with TemporaryDirectory() as folder:
        for name in ("cat", "ship"):
            shutil.copytree(CIFAR10 / name, Path(folder, "samples", name))
        return result_of(new_head, data=f"{folder}/samples", choice=NewHeadChoice(True))


MESSAGES = {
    "new_head": head_for_two_classes,
}
