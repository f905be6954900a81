"""The app as ZeroGPU runs it, through the real `spaces`. Only what needs a GPU is left out."""

import json
import sys
from collections import Counter
from pathlib import Path

import spaces.zero.client
import spaces.zero.torch
from gradio_client import Client, handle_file

from tests.app.tiny_catalog import stand_ins
from tests.app.updates import usual_values
from tests.processes import QUIET
from vitdemo.api import models as loaded
from vitdemo.app.launch import build
from vitdemo.app.serving import queues
from vitdemo.app.serving.visit import Visit
from vitdemo.app.warm import load_models
from vitdemo.data.samples import PHOTOS
from vitdemo.models.catalog import CATALOG
from vitdemo.progress import finish

spaces.zero.torch.init = spaces.zero.torch.move = lambda *_, **__: None
queues._lower = lambda _: None  # or the tests that run beside it would starve its models
CATALOG.update(stand_ins(json.loads(sys.argv[1]).get))

bookings, schedule = [], spaces.zero.client.schedule


def noted(*arguments, duration, **keywords):
    bookings.append(round(spaces.zero.client.get_duration_seconds(duration, None)))
    return schedule(*arguments, duration=duration, **keywords)


spaces.zero.client.schedule = noted

list(load_models(None))  # onto the CUDA that `spaces` emulates until a worker starts
devices = {next(model.parameters()).device.type for model in loaded._load.cache.values()}
loaded._load.cache_clear()

page = build(data=None, own=None, device="cpu", local=False)
address = page.blocks.launch(server_port=int(sys.argv[2]), prevent_thread_lock=True, quiet=True)[1]
for binding in page.bindings:  # one photo and two images keep it quick
    binding.uses_photo = False
    if "limit" in binding.controls:
        binding.controls["limit"].value = "2"
views, booked, idle = {}, Counter(), []
for binding in page.bindings:
    before, request = len(bookings), binding.request(Visit(), usual_values(binding))
    update = finish(page.runs.follow(request)).update
    views[binding.name] = update.text or "done"
    booked[binding.tab] += sum(bookings[before:])
    if update.message is None and bookings[before:]:
        idle.append(binding.name)
client = Client(address, **QUIET)
answer = client.predict(handle_file(PHOTOS["cat"]), "cifar10-vit", api_name="/classify")
refusal = client.submit(handle_file(PHOTOS["cat"]), "cifar10-vit", api_name="/caption").exception()
facts = {"devices": list(devices), "views": views, "loaded_here": len(loaded._load.cache)}
facts |= {"top": answer["top"], "refusal": str(refusal), "booked": booked, "idle": idle}
Path(sys.argv[3]).write_text(json.dumps(facts))  # `spaces` prints from its threads at any time
client.close()
