import gc

import gradio as gr
import pytest

from vitdemo.api.models import ModelRef
from vitdemo.app.launch import build
from vitdemo.app.serving.context import OPERATORS_SET, OWN
from vitdemo.app.serving.visit import Visit
from vitdemo.app.wiring import takes_words
from vitdemo.data.places import BUNDLED, BUNDLED_200


def is_picker(block):
    return isinstance(block, gr.Dropdown) and not takes_words(block)


def pickers(**options):
    page = build(**{"data": None, "own": None, "device": "cpu", "local": False} | options)
    return [block for block in page.blocks.blocks.values() if is_picker(block)]


def test_on_a_shared_server_no_picker_takes_a_path_or_a_hub_id(tmp_path):
    shared = pickers()
    assert len(shared) >= 19
    for picker in shared:
        for typed in (str(tmp_path), "someone/model"):
            with pytest.raises(gr.Error):
                picker.preprocess([typed] if picker.multiselect else typed)


def test_the_operators_model_and_set_are_in_every_tab_that_can_show_them(colours, saved):
    values = [picker.value for picker in pickers(data=str(colours), own=ModelRef(saved("timm")))]
    assert values.count(OWN) >= 6
    assert [OWN] in values
    assert values.count(OPERATORS_SET) >= 4
    assert str(colours) not in values
    assert not {BUNDLED, BUNDLED_200} & set(map(str, values))


def test_a_visitors_unpacked_files_are_their_own_and_go_with_the_visit():
    visit, other = Visit(), Visit()
    folder = visit.scratch
    assert folder.is_dir()
    assert folder != other.scratch
    del visit
    gc.collect()
    assert not folder.exists()
