import re
import subprocess
import sys
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from typing import Literal, get_args, get_type_hints

import pytest
from jaxtyping import Float
from torch import Tensor

from tests.views.stored import stored
from vitdemo.views import assets
from vitdemo.views.generate import Interfaces, generated
from vitdemo.views.standalone import as_page

KEYED_BY_DATA = ("thumbnails", "histories")


def test_the_generated_files_are_current():
    for path, text in generated().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale: run `make views`"


@dataclass(frozen=True)
class Sample:
    kind: Literal["a", "b"]
    pairs: tuple[tuple[str, int | None], ...]
    maps: Float[Tensor, "layers rows columns"] | None


def test_a_dataclass_becomes_an_interface():
    interfaces = Interfaces()
    assert interfaces.type_of(list[Sample]) == "Array<Sample>"
    assert interfaces.texts["Sample"].splitlines()[2:-1] == [
        '  kind: "a" | "b";',
        "  pairs: Array<[string, number | null]>;",
        "  maps: Float32Array[][] | null;",
    ]
    with pytest.raises(TypeError, match="cannot hold"):
        interfaces.type_of(set[int])
    with pytest.raises(TypeError, match="Rename one"):
        interfaces.type_of(dataclass(type("Sample", (), {})))


def keys_in(value):
    """The keys of every object in a JSON value, but for packed images and tensors."""
    if isinstance(value, dict) and not {"$image", "$floats"} & value.keys():
        yield tuple(value)
        value = {key: item for key, item in value.items() if key not in KEYED_BY_DATA}
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from keys_in(item)


def fields_in(hint):
    if is_dataclass(hint):
        yield tuple(field.name for field in fields(hint))
    for inner in get_type_hints(hint).values() if is_dataclass(hint) else get_args(hint):
        yield from fields_in(inner)


@pytest.mark.parametrize("name", assets.NAMES)
def test_each_view_has_a_stored_message_of_its_present_type(name):
    message_type = vars(import_module(f"vitdemo.views.{name}"))[name.title().replace("_", "")]
    assert set(keys_in(stored(name))) <= set(fields_in(message_type)), "run `make views`"


def test_what_is_no_message_is_refused():
    with pytest.raises(TypeError, match="Sample is not the message of a view"):
        as_page(Sample("a", (), None))


def test_no_module_of_a_view_reaches_beyond_its_own_element():
    beyond = re.compile(r"document\.(?!createElement)|window|globalThis|\bid:|^(let|var) ", re.M)
    modules = set(assets.FOLDER.rglob("*.js")) - {assets.KIT / "standalone.js"}
    assert [path.name for path in modules if beyond.search(path.read_text("utf-8"))] == []


def test_the_views_need_no_gradio_and_no_model_library():
    imports = "; ".join(f"import vitdemo.views.{name}" for name in ("standalone", *assets.NAMES))
    probe = f"import sys; {imports}; print({{'gradio', 'timm', 'transformers'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
