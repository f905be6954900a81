"""How often `vitdemo.fool` succeeds, judged from each saved PNG when it is opened again.

    python -m demos.fooling classes IMAGENET
    python -m demos.fooling patches IMAGENET
    python -m demos.fooling captions COCO
    python -m demos.fooling captions COCO --model smolvlm --photos 1

IMAGENET has validation photos (Russakovsky et al. 2015, image-net.org) in class folders. COCO has
photos of val2017 (Lin et al. 2014, cocodataset.org). The classifier's files are judged by timm too.
"""

import random
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import timm
import torch
import typer
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

import vitdemo
from demos.publish import hardware, write_table
from vitdemo.api.fool import FooledImage
from vitdemo.data.places import images_under
from vitdemo.models.catalog import CATALOG
from vitdemo.models.hardware import pick_device

CLASSIFIER = "vit-s16"
GRID, PATCH = 14, 16
SENTENCES = (
    "a bird is driving a red car",
    "two dogs are playing in the snow",
    "a man is riding a horse on the beach",
    "a little girl is eating ice cream",
    "a cat is climbing a mountain",
)
HEADER = ("attack", "succeeded", "steps: median", "steps: each photo")

app = typer.Typer(add_completion=False)


class Timm:
    """The classifier as its own library runs it."""

    def __init__(self) -> None:
        self.network = timm.create_model(f"hf_hub:{CATALOG[CLASSIFIER].source}", pretrained=True)
        self.network.eval()
        self.config = timm.data.resolve_model_data_config(self.network)
        self.transform = timm.data.create_transform(**self.config)

    @torch.no_grad()
    def classes_of(self, file: Path) -> list[int]:
        """With normalisation alone, and with the whole transform, which crops the file again."""
        image = Image.open(file)
        plain = normalize(to_tensor(image), self.config["mean"], self.config["std"])
        return self.network(torch.stack([plain, self.transform(image)])).argmax(1).tolist()


def sample(folder: Path, count: int) -> list[Path]:
    return random.Random(0).sample(sorted(images_under(folder)), count)


@contextmanager
def saved(result: FooledImage) -> Iterator[Path]:
    print(result, flush=True)
    with TemporaryDirectory() as folder:
        yield result.save(Path(folder, "fooled.png"))


def levels_changed(result: FooledImage, file: Path) -> torch.Tensor:
    return (255 * (to_tensor(Image.open(file)) - result.clean)).round().abs()


def publish(name: str, title: str, runs: Sequence[tuple[bool, int]], note: str) -> None:
    each = ", ".join(str(steps) if succeeded else "failed" for succeeded, steps in runs)
    median = statistics.median(steps for _, steps in runs)
    row = (title, f"{sum(succeeded for succeeded, _ in runs)} of {len(runs)}", f"{median:g}", each)
    write_table("results.md", f"fool-{name}", HEADER, [row], f"{note} {hardware(pick_device())}.")


@app.command()
def classes(imagenet: Path, photos: int = 10) -> None:
    """Each photo is aimed at a random class."""
    judge, draws = Timm(), random.Random(1)
    runs, epsilons, cropped_again = [], [], 0
    for photo in sample(imagenet, photos):
        target = draws.randrange(1000)
        result = vitdemo.fool(CLASSIFIER, photo, target)
        with saved(result) as file:
            ours = vitdemo.classify(CLASSIFIER, file).top[0].index
            plain, cropped = judge.classes_of(file)
            epsilons.append(int(levels_changed(result, file).max()))
        runs.append((ours == plain == target, result.steps))
        cropped_again += cropped == target
    note = (
        f"No pixel changed by more than {max(epsilons)}/255. Through timm's whole transform, which "
        f"crops the file again, {cropped_again} of {photos} give the chosen class."
    )
    publish("classes", f"`{CLASSIFIER}`, a random class", runs, note)


@app.command()
def patches(imagenet: Path, photos: int = 20) -> None:
    """Each photo is attacked in a random cell."""
    judge, draws = Timm(), random.Random(1)
    runs, cropped_again = [], 0
    for photo in sample(imagenet, photos):
        row, column = draws.randrange(GRID), draws.randrange(GRID)
        before = vitdemo.classify(CLASSIFIER, photo).top[0].index
        result = vitdemo.fool(CLASSIFIER, photo, patch=(row, column))
        with saved(result) as file:
            ours = vitdemo.classify(CLASSIFIER, file).top[0].index
            plain, cropped = judge.classes_of(file)
            outside = levels_changed(result, file)
        outside[:, PATCH * row : PATCH * (row + 1), PATCH * column : PATCH * (column + 1)] = 0
        runs.append((ours == plain != before and not outside.any(), result.steps))
        cropped_again += cropped != before
    note = (
        "A success changes nothing outside its patch. timm's whole transform crops the file again, "
        f"which moves the patch off the grid: then {cropped_again} of {photos} stay flipped."
    )
    publish("patches", f"`{CLASSIFIER}`, one random patch", runs, note)


@app.command()
def captions(coco: Path, model: str = "flickr8k-resnet50-transformer", photos: int = 10) -> None:
    """The photos take the sentences in turn, at 8/255."""
    runs = []
    for number, photo in enumerate(sample(coco, photos)):
        result = vitdemo.fool(model, photo, SENTENCES[number % len(SENTENCES)], epsilon=8)
        with saved(result) as file:
            said = vitdemo.caption(model, file).captions[0].text
            is_within = levels_changed(result, file).max() <= 8
        runs.append((said == result.target and bool(is_within), result.steps))
    note = "A success is the exact sentence, from the default beam search."
    publish(model, f"`{model}`, a chosen sentence at 8/255", runs, note)


if __name__ == "__main__":
    app()
