"""`explain` with several methods, and with a target."""

import pytest
import torch

import vitdemo
from tests import tiny
from vitdemo.explanations import photo

PHOTO = tiny.noise(3)
SEVERAL = ["rollout", "legrad", "grad-cam", "attention"]


@pytest.mark.parametrize("given", [SEVERAL, ", ".join(SEVERAL), [*SEVERAL, "rollout"]])
def test_several_methods_give_the_maps_that_each_gives_alone(given):
    model = tiny.vit()
    result = vitdemo.explain(model, PHOTO, given)
    assert list(result.maps) == list(result.to_dict()["maps"]) == SEVERAL
    assert (result.method, result.map is result.maps["rollout"]) == ("rollout", True)
    for method, values in result.maps.items():
        torch.testing.assert_close(values, vitdemo.explain(model, PHOTO, method).map)


def test_one_figure_has_every_map_with_its_sinks_crossed(monkeypatch, tmp_path):
    monkeypatch.setattr(photo, "find_sinks", lambda _: torch.arange(16) == 6)
    result = vitdemo.explain(tiny.vit(), PHOTO, SEVERAL, "blue", out=tmp_path / "maps.png")
    panels = [axes for axes in result._figure().axes if axes.get_title()]
    assert [axes.get_title() for axes in panels][:2] == ["Rollout (any class)", "LeGrad"]
    assert result.sinks == ((1, 2),)
    assert [axes.lines[0].get_xydata().tolist() for axes in panels] == [[[20, 12]]] * 4
    rows = result.save(tmp_path / "maps.csv").read_text("utf-8-sig").splitlines()
    assert [row.split(",")[0] for row in rows[::4]] == SEVERAL


def test_the_command_takes_several_methods(vitdemo, saved, tmp_path):
    PHOTO.save(tmp_path / "photo.png")
    flags = ("--method", "rollout,legrad", "--method", "attention", "--json")
    ran = vitdemo("explain", tmp_path / "photo.png", "--model", saved("timm"), *flags)
    assert list(ran.json["maps"]) == ["rollout", "legrad", "attention"]


@pytest.mark.parametrize("method", ["rollout", "attention", ["focused-rollout", "rollout"]])
@pytest.mark.parametrize("target", ["blue", 0])
def test_a_target_is_refused_where_no_method_would_use_it(method, target):
    with pytest.raises(vitdemo.InputError, match=r"same for every class.*grad-rollout, legrad"):
        vitdemo.explain(tiny.vit(), PHOTO, method, target)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("method", ["legrad", "grad-cam", "smoothgrad"])
def test_a_callers_mode_does_not_change_a_map(mode, method):
    model = tiny.vit()
    with mode():
        inside = vitdemo.explain(model, PHOTO, method).map
    torch.testing.assert_close(inside, vitdemo.explain(model, PHOTO, method).map)


def test_the_photo_is_not_replaced_by_its_map(tmp_path):
    PHOTO.save(tmp_path / "mine.png")
    before = (tmp_path / "mine.png").read_bytes()
    with pytest.raises(vitdemo.InputError):
        vitdemo.explain(tiny.vit(), tmp_path / "mine.png").save(tmp_path / "mine.png")
    assert (tmp_path / "mine.png").read_bytes() == before
