"""Renews the stored messages from real results, on small images so that the files stay small.

python -m tests.views.renew [NAME ...]
"""

import json
import shutil
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import vitdemo
from tests.views import renew_attacks, renew_fooling, renew_training
from tests.views.stored import FOLDER
from tests.views.subjects import CAPTIONER, CAT, SHIP, model
from vitdemo.captioning.beam import BeamSettings
from vitdemo.captioning.metrics import Matches
from vitdemo.captioning.study import read_study
from vitdemo.captioning.tree import grow_trees, with_word_maps
from vitdemo.data.labelled import open_set, splits_of
from vitdemo.data.places import BUNDLED_200
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.evaluation.audit import AuditSettings, audit_set
from vitdemo.explanations.ablation import ablate_photo, ablation_curve
from vitdemo.explanations.block import block_sum
from vitdemo.explanations.heads import layer_predictions
from vitdemo.explanations.patches import Alteration, Embedding, alter_photo
from vitdemo.explanations.photo import explain_labels, explain_photo
from vitdemo.explanations.traced_photo import trace_photo
from vitdemo.models.predictions import top_predictions
from vitdemo.models.profile import profile
from vitdemo.progress import finish
from vitdemo.views import assets
from vitdemo.views.anatomy import Anatomy
from vitdemo.views.audit import Audit
from vitdemo.views.beams import Beams
from vitdemo.views.caption_study import CaptionStudy
from vitdemo.views.captioners import BestCaption, Captioners
from vitdemo.views.class_maps import ClassMaps
from vitdemo.views.compare import Compare, Side
from vitdemo.views.evaluation import Evaluation
from vitdemo.views.experiment import Experiment
from vitdemo.views.features import Features
from vitdemo.views.heads import Heads
from vitdemo.views.inside_head import InsideHead, InsideHeadChoice
from vitdemo.views.predictions import PredictedImage, Predictions
from vitdemo.views.registers import Received, Registers
from vitdemo.views.rollout import Rollout
from vitdemo.views.switches import Switches
from vitdemo.views.wire import encode
from vitdemo.views.zero_shot import ZeroShot


def traced(image=SHIP):
    return trace_photo(model(), image)


def inside_head():
    photo = traced()
    choice = InsideHeadChoice().on(photo)
    block = block_sum(model(), photo.pixels, choice.layer, choice.token_in(photo))
    return InsideHead.of(photo, choice, block)


def switches():
    result = ablate_photo(model(), SHIP, None, [(0, 1)])
    curve = ablation_curve(model(), result.photo.pixels, result.target, result.effects)
    return Switches.of(replace(result, curve=tuple(curve)))


def tree(width):
    (grown,) = finish(grow_trees(model(CAPTIONER), [CAT], BeamSettings(width), words=True))
    return with_word_maps(model(CAPTIONER), CAT, grown, 0)


def captioners():
    def best(width):
        found = tree(width).captions[0]
        matches = Matches.of(found.text, ["a brown cat is looking"])
        return BestCaption(CAPTIONER, width, found.text, found.score, found.finished, matches)

    return Captioners((best(1), best(2)))


def zero_shot():
    siglip = model("siglip-b16").with_labels(("cat", "rocket"))
    return ZeroShot.of(siglip, finish(explain_labels(siglip, CAT)))


def compared():
    """Enough images for the two to differ on some."""
    pairs = [(each.open(), each.label) for each in open_set(BUNDLED_200).sample(20).examples]
    message = vitdemo.compare("cifar10-vit", "cifar10-vit-robust", pairs)._message()
    return replace(message, pictured=message.pictured[:1])


def captioners_compared():
    """On the bundled photos, with model-written references."""
    references = {
        "cat": "a brown cat is looking at the camera",
        "astronaut": "a woman in an orange suit is smiling",
        "flower": "an orange flower in front of green leaves",
    }
    with TemporaryDirectory() as folder:
        for name in references:
            shutil.copy(PHOTOS[name], folder)
        Path(folder, "captions.json").write_text(json.dumps(references))
        message = vitdemo.compare("flickr8k-resnet50-lstm", CAPTIONER, folder)._message()
    first = message.pictured[0]
    return replace(message, pictured=(replace(first, thumbnail=first.thumbnail.resize((32, 32))),))


def side(name):
    return Side.of(finish(explain_photo(model(name), SHIP, tested=True)), profile(model(name)))


def predicted(file, image):
    return PredictedImage(file, image, top_predictions(model(), model()(model().view(image))))


@cache
def findings():
    """One ship is filed among the cats, so that there is a mistake to show."""
    with TemporaryDirectory() as folder:
        for name in ("cat", "ship"):
            shutil.copytree(CIFAR10 / name, Path(folder, name))
        Path(folder, "ship/01.png").rename(Path(folder, "cat/ship.png"))
        return finish(audit_set(model(), "samples", splits_of(folder), AuditSettings())).findings


MESSAGES = {
    **renew_attacks.MESSAGES,
    **renew_fooling.MESSAGES,
    **renew_training.MESSAGES,
    "anatomy": lambda: Anatomy.of(traced(), Embedding.of(model())),
    "audit": lambda: Audit.of(findings()),
    "beams": lambda: Beams.of(CAPTIONER, CAT, tree(2), BeamSettings(2)),
    "caption_comparison": captioners_compared,
    "caption_study": lambda: CaptionStudy(read_study()),
    "captioners": captioners,
    "class_maps": lambda: ClassMaps.of(
        finish(explain_photo(model(), SHIP, ["rollout", "legrad"], tested=True))
    ),
    "compare": lambda: Compare((side("cifar10-vit"), side("cifar10-vit-robust"))),
    "comparison": compared,
    "evaluation": lambda: Evaluation(findings().model, findings().scores, ()),
    "experiment": lambda: Experiment.of(alter_photo(model(), SHIP, Alteration(dropped=(0, 9)))),
    "features": lambda: Features.of(traced(), traced(CAT)),
    "heads": lambda: Heads.of(traced()),
    "inside_head": inside_head,
    "predictions": lambda: Predictions(
        model().name, (predicted("ship.png", SHIP), predicted("cat.jpg", CAT))
    ),
    "registers": lambda: Registers((Received.of(trace_photo(model("dinov2-s-reg"), CAT)),)),
    "rollout": lambda: Rollout.of(traced(), layer_predictions(model(), traced().trace)),
    "switches": switches,
    "zero_shot": zero_shot,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or assets.NAMES:
        text = json.dumps(encode(MESSAGES[name]()), separators=(",", ":"))
        (FOLDER / f"{name}.json").write_text(f"{text}\n", encoding="utf-8")
