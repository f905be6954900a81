"""The four released endpoints, on the app as `python app.py` serves it."""

from pathlib import Path

import pytest
from gradio_client import Client, handle_file

from tests.browser.driving import serving
from tests.contract import keys
from tests.processes import QUIET

RELEASED = Path(__file__).parent / "released"
PHOTO, MODEL = handle_file(RELEASED / "images/red/0.png"), str(RELEASED / "vit")
ARGUMENTS = {
    "/classify": {"image": None, "model": "default", "labels": ""},
    "/explain": {"image": None, "model": "default", "method": "default", "target": ""},
    "/caption": {"image": None, "model": "default", "beams": 3},
    "/attack": {"data": "cifar10-samples", "model": "default", "attack": "pgd", "limit": 20},
}
CALLS = {
    "/classify": ((PHOTO, MODEL, "a,b,c"), {"top": keys.TOP}),
    "/explain": ((PHOTO, MODEL, "legrad", "red"), keys.EXPLAIN),
    "/caption": ((PHOTO, str(RELEASED / "captioner"), 8), {"captions": keys.CAPTIONS}),
    "/attack": (("cifar10-samples", "cifar10-vit", "fgsm", 1000), keys.ATTACK),
}

pytestmark = pytest.mark.xdist_group("endpoints")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("cache")) as address:
        yield (client := Client(address, **QUIET))
        client.close()


@pytest.mark.parametrize("name", ARGUMENTS)
def test_an_endpoint_keeps_its_arguments_in_order_and_their_defaults(client, name):
    listed = client.view_api(print_info=False, return_format="dict")["named_endpoints"][name]
    now = [(p["parameter_name"], p["parameter_default"]) for p in listed["parameters"]]
    assert now[: len(ARGUMENTS[name])] == list(ARGUMENTS[name].items())


@pytest.mark.parametrize("name", CALLS)
def test_an_endpoint_streams_its_progress_and_then_answers(client, name):
    arguments, shape = CALLS[name]
    job = client.submit(*arguments, api_name=name)
    keys.assert_fits(job.result(), shape | {"model": str, "cached": bool})
    assert job.outputs()[0].keys() == {"working", "done"}
