"""The stored messages of the views that train, from the app's own work on the bundled samples."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from vitdemo.app.serving.context import Context
from vitdemo.app.serving.visit import open_photo
from vitdemo.app.tabs.new_head import new_head
from vitdemo.app.tabs.train import designs, learning
from vitdemo.data.places import BUNDLED_200
from vitdemo.data.samples import CIFAR10
from vitdemo.progress import finish
from vitdemo.training import side_by_side
from vitdemo.views.learning import LearningChoice
from vitdemo.views.new_head import NewHeadChoice


def result_of(work, **arguments):
    with TemporaryDirectory() as scratch:
        context = Context(open_photo(), "cpu", local=True, scratch=Path(scratch))
        return finish(work(context, **arguments))


def head_for_two_classes():
    with TemporaryDirectory() as folder:
        for name in ("cat", "ship"):
            shutil.copytree(CIFAR10 / name, Path(folder, "samples", name))
        return result_of(new_head, model="", data=f"{folder}/samples", choice=NewHeadChoice(True))


def a_short_run():
    with patch.object(side_by_side, "STEPS_PER_EPOCH", 6):
        chosen = {"first": "patch-8", "second": "no-positions", "data": BUNDLED_200}
        message = result_of(learning, **chosen, choice=LearningChoice(True))
    learners = tuple(replace(each, checkpoint=None) for each in message.learners)
    return replace(message, learners=learners)


MESSAGES = {
    "designs": lambda: result_of(designs),
    "learning": a_short_run,
    "new_head": head_for_two_classes,
}
