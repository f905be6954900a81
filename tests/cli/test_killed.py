"""A command that is killed damages no file, and can be run again."""

import random
import re
import shutil

import pytest

from tests import tiny
from tests.cli.killing import run
from vitdemo import load
from vitdemo.storage import UNFINISHED, is_draft

pytestmark = pytest.mark.slow
KILLS = 20
TRAIN = "--out out --width 16 --depth 1 --epochs 2"
COMMANDS = {
    "classify": "classify {photos} --model {vit} --out out.csv",
    "caption": "caption {photos} --model {blip} --out out.csv",
    "explain": "explain {photos}/red/0.png --model {vit} --out out.png",
    "compare": "compare {vit} {vit} {folders} --out out.csv",
    "audit": "audit {folders} --model {vit} --limit 3 --out out.html",
    "attack": "attack {folders} --model {vit} --epsilons 64 --save out",
    "attack, as a tensor": "attack {folders} --model {vit} --epsilons 4 --save-at 4 --save out.pt",
    "transfer": "transfer {vit} {vit} {folders} --epsilons 4 --out out.csv",
    "train classifier": f"train classifier {{folders}} --patch 8 {TRAIN}",
    "train captioner": "train captioner {photos} --model {vit} --heads 2 --min-count 1 " + TRAIN,
}


def outputs(folder):
    files = {file.relative_to(folder): file for file in folder.rglob("*") if file.is_file()}
    return {
        str(name): file.read_bytes()
        for name, file in files.items()
        if name.parts[0] != "cache" and not any(map(is_draft, (name, *name.parents)))
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_at_a_random_moment(saved, tmp_path, command):
    places = {
        "photos": tiny.captioned_colours(tmp_path / "photos", 3),
        "folders": tiny.colour_folders(tmp_path / "folders", 3),
    }
    arguments = COMMANDS[command].format(**places, vit=saved("timm"), blip=saved("blip")).split()
    (whole := tmp_path / "whole").mkdir()
    (whole / "out-images.csv").write_text("hers")
    code, changes, seconds = run(arguments, whole)
    assert code == 0
    finished, dice = outputs(whole), random.Random(0)

    for kill in range(KILLS):
        skipped = shutil.ignore_patterns("cache", "out")  # a folder must be new; a file is replaced
        before = outputs(folder := shutil.copytree(whole, tmp_path / str(kill), ignore=skipped))
        moments = [{"change": dice.randint(1, changes)}, {"seconds": dice.uniform(0, seconds)}]
        run(arguments, folder, **moments[kill % 2])
        left = outputs(folder)
        for name, content in before.items():
            # A report states its own seconds, and torch.save its draft's name.
            assert left[name] == content or abs(len(left[name]) - len(content)) < len(content) / 100
        if "out/config.json" in left and f"out/{UNFINISHED}" not in left:
            assert load(folder / "out", device="cpu")
        # A folder that holds a finished result is refused.
        if not ((folder / "out").is_dir() and left.keys() == finished.keys()):
            assert run(arguments, folder)[0] == 0
        assert outputs(folder).keys() == finished.keys()


def test_an_export_over_an_earlier_one_leaves_one_of_them_whole(saved, tmp_path):
    def export(colour, folder, **moment):
        photo = photos / colour / "0.png"
        return run(["export", "site", "--model", saved("timm"), "--photo", photo], folder, **moment)

    def site_in(folder):
        index = (folder / "site/index.html").read_text(encoding="utf-8")
        files = re.findall(r"views/[0-9a-f]{16}\.js", index)
        return [index, *((folder / "site" / file).read_bytes() for file in files)]

    photos, dice = tiny.colour_folders(tmp_path / "photos", 1), random.Random(0)
    (earlier := tmp_path / "earlier").mkdir()
    assert export("red", earlier)[0] == 0
    code, changes, seconds = export("blue", whole := shutil.copytree(earlier, tmp_path / "whole"))
    assert (code, len(site_in(whole))) == (0, 3)

    for kill in range(KILLS):
        folder = shutil.copytree(earlier, tmp_path / str(kill))
        moments = [{"change": dice.randint(1, changes)}, {"seconds": dice.uniform(0, seconds)}]
        export("blue", folder, **moments[kill % 2])
        assert site_in(folder) in (site_in(earlier), site_in(whole))
        assert export("blue", folder)[0] == 0
        assert outputs(folder) == outputs(whole)
