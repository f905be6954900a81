"""A module in memory and a pair of tensors, against plain torch and against the command line."""

import copy
import csv
import json

import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

import vitdemo as library
from tests import tiny
from vitdemo import InputError
from vitdemo.api.results import as_json
from vitdemo.data.images import to_image, to_pixels
from vitdemo.data.labelled import open_set
from vitdemo.data.samples import CIFAR10

MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)
CIFAR = ("--model", "cifar10-vit", "--json")


class Net(nn.Module):
    """As people write them: one ReLU used twice and in place, dropout, and `view`."""

    def __init__(self, channels=3, classes=3):
        super().__init__()
        self.first, self.second = nn.Conv2d(channels, 6, 3, padding=1), nn.Conv2d(6, 8, 3, 2, 1)
        self.norm, self.relu, self.drop = nn.BatchNorm2d(6), nn.ReLU(inplace=True), nn.Dropout()
        self.head = nn.Linear(8 * 4 * 4, classes)

    def forward(self, x):
        self.features = self.relu(self.second(self.relu(self.norm(self.first(x)))))
        return self.head(self.drop(F.max_pool2d(self.features, 2).view(len(x), -1)))


def normalised(pixels):
    return transforms.functional.normalize(pixels, MEAN, STD)


@pytest.fixture(scope="module")
def pair():
    generator, labels = torch.Generator().manual_seed(0), torch.arange(24) % 3
    tints = F.one_hot(labels)[..., None, None]
    return 0.9 * torch.rand(24, 3, 16, 16, generator=generator) + 0.1 * tints, labels


@pytest.fixture
def net(pair):
    """In the middle of training: in train mode, with gradients, and one layer frozen."""
    torch.manual_seed(0)
    module = Net()
    optimizer = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(12):
        optimizer.zero_grad()
        F.cross_entropy(module(normalised(pair[0][:12])), pair[1][:12]).backward()
        optimizer.step()
    module.first.requires_grad_(False)
    return module


@pytest.fixture
def model(net):
    return library.wrap(net, labels=list(tiny.LABELS), size=16, mean=MEAN, std=STD)


@pytest.fixture(scope="module")
def cifar():
    data = open_set(CIFAR10)
    pixels = torch.stack([to_pixels(example.open()) for example in data.examples])
    return pixels, torch.tensor([data.classes.index(e.label) for e in data.examples])


def state_of(module):
    parameters = [(p.device, p.dtype, p.requires_grad) for p in module.parameters()]
    layers = [
        (m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in module.modules()
    ]
    tensors = [*module.state_dict().values(), *(p.grad for p in module.parameters())]
    return (parameters, layers), copy.deepcopy(tensors)


@pytest.mark.parametrize("form", [lambda *pair: pair, TensorDataset], ids=["tensors", "Dataset"])
def test_every_verb_works_on_a_small_cnn_and_leaves_it_unchanged(net, pair, form, tmp_path, capsys):
    (facts, tensors), random = state_of(net), torch.get_rng_state()
    model = library.wrap(net, labels=list(tiny.LABELS), size=16, mean=MEAN, std=STD)
    scores = library.evaluate(model, form(*pair))
    assert "Net: " in capsys.readouterr().err  # the progress bar
    curve = library.attack(model, form(*pair), epsilons=[1, 4, 64], save=tmp_path / "attacked")
    drawn = library.explain(model, pair[0][0], target="blue")
    report = library.audit(model, form(*pair), out=tmp_path / "report.html", attack_sample=3)

    assert state_of(net)[0] == facts
    torch.testing.assert_close(state_of(net)[1], tensors, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random)
    with torch.no_grad():
        logits = net.eval()(normalised(pair[0]))
    accuracy = (logits.argmax(1) == pair[1]).sum().item() / 24
    assert 0.4 < accuracy < 1
    assert scores.accuracy == curve.clean_accuracy == report.accuracy == accuracy
    assert scores.loss == pytest.approx(F.cross_entropy(logits, pair[1]).item(), abs=1e-5)
    assert (curve.curve[-1].epsilon, curve.curve[-1].accuracy) == (64, 0)
    assert len(list((tmp_path / "attacked").rglob("*.png"))) == round(24 * accuracy)
    assert (drawn.method, drawn.target, drawn.map.shape) == ("grad-cam", 2, (4, 4))
    assert len(report.mistakes) == min(9, round(24 * (1 - accuracy)))
    assert "data in memory: 24 images" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_wrapped_module_on_tensors_gives_the_commands_numbers(vitdemo, cifar, tmp_path):
    shipped = library.load("cifar10-vit")
    model = library.wrap(shipped.network, labels=shipped.labels, mean=0.5, std=0.25)

    def assert_same(result, *command, differing=()):
        ours, theirs = result.to_dict(), vitdemo(*command, *CIFAR).json
        # Only a checkpoint knows what it was trained on.
        differing += ("model", "record", "notices", "seen_in_training", "unfamiliar")
        assert ours.keys() == theirs.keys()
        assert {key: ours[key] for key in ours if key not in differing} == (
            {key: theirs[key] for key in theirs if key not in differing}
        )

    assert_same(library.evaluate(model, cifar), "evaluate", CIFAR10)
    attacked = library.attack(model, cifar, epsilons=[1, 2], restarts=1, seed=3)
    flags = ("--epsilons", "1,2", "--restarts", 1, "--seed", 3)
    assert_same(attacked, "attack", CIFAR10, *flags, differing=("seconds", "images"))
    assert_same(library.explain(model, cifar[0][0]), "explain", CIFAR10 / "cat/00.png")
    audited = library.audit(model, cifar, sample=4, attack_sample=2)
    flags = ("--out", tmp_path / "report.html", "--sample", 4, "--attack-sample", 2)
    assert_same(audited, "audit", CIFAR10, *flags, differing=("mistakes", "shift"))


def test_an_image_is_a_path_a_pil_image_a_tensor_or_several():
    path = CIFAR10 / "ship/01.png"
    pixels = to_pixels(library.open_image(path))
    forms = [
        path,
        str(path),
        Image.open(path).convert("RGBA"),
        pixels,
        (pixels * 255).round().byte(),
    ]
    first, *rest = library.classify("cifar10-vit", forms).images
    assert first.top[0].label == "ship"
    assert [image.top for image in rest] == [first.top] * 4
    assert len(library.classify("cifar10-vit", torch.stack([pixels] * 2)).images) == 2


def test_a_change_too_faint_for_a_file_is_not_rounded_away(model, pair):
    faint = pair[0][0] * 0.999
    for pixels in (pair[0][0], faint):
        assert library.classify(model, pixels).top[0].logit == model(pixels[None]).max().item()


def test_a_dataset_with_some_of_the_classes_is_matched_by_name(tmp_path):
    for example in open_set(CIFAR10).examples:
        if example.label in ("ship", "truck"):
            (tmp_path / "set" / example.label).mkdir(parents=True, exist_ok=True)
            example.open().save(tmp_path / "set" / example.name)
    for dataset in (ImageFolder(tmp_path / "set"), Subset(ImageFolder(tmp_path / "set"), [0, 5])):
        scores = library.evaluate("cifar10-vit", dataset)
        assert (scores.accuracy, [c.index for c in scores.per_class]) == (1, [8, 9])


def test_class_numbers_are_outputs_even_where_the_labels_are_other_numbers(model, pair):
    renamed = library.evaluate(model, pair, labels=["1", "2", "0"])
    assert renamed.confusion == library.evaluate(model, pair).confusion
    by_name = library.evaluate(model, (pair[0], [tiny.LABELS[n] for n in pair[1]]))
    assert by_name.confusion == renamed.confusion


def test_a_dataset_that_calls_the_classes_otherwise_is_read_by_number_and_says_so(model, pair):
    dataset = TensorDataset(*pair)
    dataset.classes = ["0 - zero", "1 - one", "2 - two"]
    scores = library.evaluate(model, dataset)
    assert scores.confusion == library.evaluate(model, pair).confusion
    assert "its numbers are used" in scores.notices[0]


def test_without_a_size_a_module_gets_the_datas_own_and_says_so(net, model, pair):
    scores = library.evaluate(library.wrap(net, mean=MEAN, std=STD), pair)
    assert scores.loss == library.evaluate(model, pair).loss
    assert "16 × 16 px" in scores.notices[0]


def test_a_wrapped_model_follows_further_training_and_is_never_served_from_the_cache(
    net, model, pair
):
    before = library.attack(model, pair, [1])
    assert not library.attack(model, pair, [1]).cached
    with torch.no_grad():
        net.head.bias[0] += 1000
    assert before.clean_accuracy > library.attack(model, pair, [1]).clean_accuracy == 1 / 3


def test_one_channel_and_one_logit(pair, tmp_path):
    torch.manual_seed(0)
    net, grey = Net(channels=1, classes=1).eval(), pair[0][:, :1]
    model = library.wrap(net, labels=["well", "ill"], size=16, channels=1)
    top = {each.label: each.probability for each in library.classify(model, grey[0]).top}
    assert top["ill"] == pytest.approx(net(grey[:1]).sigmoid().item()) == 1 - top["well"]
    to_image(grey[0]).save(tmp_path / "grey.png")
    from_file = library.classify(model, tmp_path / "grey.png").top[0]
    assert from_file.probability == pytest.approx(max(top.values()), abs=1e-3)
    report = library.audit(model, (grey, pair[1] % 2), sample=2, attack_sample=2)
    assert report.corruptions["Undamaged"].count == report.robustness.count == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x, y: (normalised(x), y), "give its mean and std to vitdemo.wrap"),
        (lambda x, y: (x * torch.nan, y), r"lie in \[0, 1\]"),
        (lambda x, y: (x.permute(0, 2, 1, 3), y), r"not \(16, 3, 16\)"),
        (lambda x, y: (255 * x, y), "Divide them by 255"),
        (lambda x, y: (x, y[:5]), "with n labels"),
        (lambda x, y: (x, y + 1), "go up to 3, and Net has only the outputs 0 to 2"),
        (lambda x, y: (x, y - 2), "number, from 0"),
        (lambda x, y: (x, F.one_hot(y)), "one class's number"),
        (lambda x, y: (x[:0], y[:0]), "no images"),
        (lambda x, y: x, "not a Tensor"),
        (lambda x, y: DataLoader(TensorDataset(normalised(x), y), 5), "give its mean and std"),
        (lambda x, y: TensorDataset(x, y, y), "a tuple of 3"),
        (lambda x, y: [{"img": x[0], "fine_label": 1, "coarse_label": 0}], "Which field"),
        (lambda x, y: TensorDataset(x), "not a pair of image and label"),
    ],
)
def test_bad_data_is_refused_with_its_cause(model, pair, change, cause):
    with pytest.raises(InputError, match=cause):
        library.evaluate(model, change(*pair))


def test_a_dataset_that_augments_is_refused(colours):
    with pytest.raises(InputError, match="another image at each reading"):
        library.attack("cifar10-vit", ImageFolder(colours, transforms.RandomCrop(20)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda net, model, x: library.load(net), r"call vitdemo.wrap\(module\)"),
        (lambda net, model, x: library.classify(net, x), "call vitdemo.wrap"),
        (lambda net, model, x: library.wrap(net, size=32), r"fails on .* \(1, 3, 32, 32\)"),
        (lambda net, model, x: library.wrap(net, ["a"], size=16), "3 outputs, but 1 label"),
        (lambda net, model, x: library.wrap(net.first, size=16), "as many rows as images"),
        (lambda net, model, x: library.wrap(net, size=16, mean=125), "from 0 to 1"),
        (lambda net, model, x: library.classify(model, x, size=32), "Give size= to load or wrap"),
        (lambda net, model, x: library.explain(model, x, "rollout"), "can use are grad-cam"),
        (lambda net, model, x: library.explain(model, x, target=3), "target= must be from 0 to 2"),
        (lambda net, model, x: library.caption(model, x), "not a captioner"),
        (lambda net, model, x: library.attack(model, norm="l7"), "Choose from linf"),
        (lambda net, model, x: library.attack(model, epsilons=[-1]), "Give epsilons"),
        (lambda net, model, x: library.attack(model, steps=0), "steps= must be from 1 to"),
    ],
)
def test_a_bad_call_says_what_to_do(net, model, pair, call, cause):
    with pytest.raises(InputError, match=cause):
        call(net, model, pair[0][0])


def test_a_mistyped_keyword_is_an_error(model, pair):
    with pytest.raises(TypeError, match="epsilon"):
        library.attack(model, pair, epsilon=1)


def test_results_save_by_their_suffix_and_show_in_a_notebook(model, pair, saved, tmp_path):
    hostile = library.wrap(
        model.network, ["</script>", "=1+1", "$x^$"], size=16, mean=MEAN, std=STD
    )
    results = [
        library.classify(hostile, pair[0][0]),
        library.explain(hostile, pair[0][0], target=2),
        library.caption(saved("blip"), pair[0][0], max_tokens=3),
        library.evaluate(hostile, pair),
        library.attack(hostile, pair, [1]),
        library.audit(hostile, pair, sample=1, attack_sample=1),
    ]
    starts = {".png": b"\x89PNG", ".svg": b"<?xml", ".pdf": b"%PDF", ".html": b"<!doctype html"}
    for result in results:
        files = {suffix: result.save(tmp_path / f"a{suffix}") for suffix in result.suffixes}
        assert json.loads(files[".json"].read_bytes()) == result.to_dict()
        for suffix in starts.keys() & files.keys():
            assert files[suffix].read_bytes().lstrip().startswith(starts[suffix])
        rows = list(csv.reader(files[".csv"].read_text(encoding="utf-8-sig").splitlines()))
        assert len(rows) > 1
        assert not any(cell.startswith("=") for row in rows for cell in row)
        assert result._repr_html_().startswith("<iframe")
        with pytest.raises(InputError, match=r"ends in .*\.json"):
            result.save(tmp_path / "model.safetensors")


def test_json_has_null_for_what_is_no_number():
    values = {"loss": float("inf"), "map": torch.tensor([1, torch.nan])}
    assert json.dumps(as_json(values)) == '{"loss": null, "map": [1.0, null]}'
