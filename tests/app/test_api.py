import gc
import time
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.app.in_process import serving_here
from tests.processes import QUIET
from vitdemo.app.serving import runs
from vitdemo.app.serving.replies import Reply
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.views.wire import Update

SHIP, MODEL = CIFAR10 / "ship/01.png", "cifar10-vit"


@pytest.fixture(scope="module")
def address():
    with serving_here(local=False) as address:
        yield address


@pytest.fixture
def client(address):
    yield (client := Client(address, **QUIET))
    client.close()


def test_the_named_endpoints_are_the_only_ones(client):
    listed = client.view_api(print_info=False, return_format="dict")
    names = {
        name: [parameter["parameter_name"] for parameter in endpoint["parameters"]]
        for name, endpoint in listed["named_endpoints"].items()
    }
    assert (names, listed["unnamed_endpoints"]) == (
        {
            "/classify": ["image", "model", "labels"],
            "/explain": ["image", "model", "method", "target"],
            "/caption": ["image", "model", "beams"],
            "/attack": ["data", "model", "attack", "limit"],
        },
        {},
    )


def test_each_endpoint_answers_as_its_command_does(client, vitdemo, tiny_catalog):
    def ask(name, **options):
        return client.predict(handle_file(SHIP), api_name=name, **options)

    def assert_same_caveats(answer, command):
        assert (answer["notices"], answer["warnings"]) == (command["notices"], command["warnings"])
        for key in ("version", "digest"):
            assert answer["record"][key] == command["record"][key]

    classified = vitdemo("classify", SHIP, "--labels", "a,b", "--json").json
    answer = ask("/classify", labels="a,b")
    assert (answer["top"], answer["unfamiliar"]) == (classified["images"][0]["top"], None)
    assert_same_caveats(answer, classified)
    captioned = vitdemo("caption", SHIP, "--beams", 2, "--json").json
    answer = ask("/caption", beams=2)
    assert answer["captions"] == captioned["images"][0]["captions"]
    assert_same_caveats(answer, captioned)
    explained = vitdemo("explain", SHIP, "--model", MODEL, "--target", "cat", "--json").json
    for cached in (False, True):
        answer = ask("/explain", model=MODEL, target="cat")
        assert answer | {"record": None} == explained | {"record": None, "cached": cached}
        assert_same_caveats(answer, explained)
    attacked = vitdemo("attack", "--model", MODEL, "--limit", 4, "--json").json
    assert client.predict(model=MODEL, limit=4, api_name="/attack") == attacked | {"cached": True}


def test_a_photo_unlike_the_training_images_is_marked(client):
    answer = client.predict(handle_file(PHOTOS["coffee"]), "tomato-cnn", api_name="/classify")
    assert answer["unfamiliar"] is True
    assert "unlike those that tomato-cnn was trained on" in answer["warnings"][0]


def test_visitors_at_once_each_get_their_own_answer(address, vitdemo):
    files = sorted(CIFAR10.glob("*/*.png"))[::3]

    def visit(file):
        # The client's own 5 s can run out while the others connect on a busy machine.
        client = Client(address, httpx_kwargs={"timeout": 120}, **QUIET)
        top = client.predict(handle_file(file), MODEL, api_name="/classify")["top"]
        client.close()
        return top[0]["logit"]

    alone = vitdemo("classify", *files, "--model", MODEL, "--json").json["images"]
    with ThreadPoolExecutor(len(files)) as pool:
        assert list(pool.map(visit, files)) == pytest.approx([i["top"][0]["logit"] for i in alone])


def test_bad_input_is_named(client, tmp_path):
    (tmp_path / "notes.png").write_text("words")
    with pytest.raises(AppError, match=r"notes\.png is not an image"):
        client.predict(handle_file(tmp_path / "notes.png"), api_name="/classify")
    with pytest.raises(AppError, match="not a captioner"):
        client.predict(handle_file(PHOTOS["cat"]), MODEL, api_name="/caption")
    with pytest.raises(AppError, match="not in the list of choices"):
        client.predict(data=str(tmp_path), api_name="/attack")


@pytest.mark.parametrize("silent", [False, True])
def test_a_cancelled_call_ends_its_work(client, monkeypatch, silent):
    events, cancelled = SimpleQueue(), Event()

    def endless(request):
        events.put("started")
        try:
            if silent:  # it has said nothing by the time that it is cancelled
                cancelled.wait(60)
            while True:
                yield Reply(Update("working", text="Attacking"))
                time.sleep(0.01)
        finally:
            events.put("ended")

    monkeypatch.setattr(runs, "replies", endless)
    gc.disable()  # or a collection might end it by luck
    try:
        job = client.submit(model=MODEL, limit=3, api_name="/attack")
        assert events.get(timeout=60) == "started"
        while job.communicator.event_id is None:  # the client cannot cancel before it has one
            time.sleep(0.01)
        job.cancel()
        cancelled.set()
        assert events.get(timeout=60) == "ended"
    finally:
        gc.enable()
