import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from packaging.requirements import Requirement
from spaces.config import Config

from tests.app.tiny_catalog import FOLDERS
from tests.processes import free_port
from vitdemo.api import models as loaded
from vitdemo.app import launch as launching
from vitdemo.data.samples import PHOTOS
from vitdemo.models.catalog import CATALOG, DEFAULTS

ROOT = Path(__file__).parents[2]
QUOTA = 120  # seconds, for a visitor with no account, for a day


def test_the_front_matter_agrees_with_the_requirements_and_the_defaults():
    space = yaml.safe_load((ROOT / "README.md").read_text(encoding="utf-8").split("---\n")[1])
    needs = {r.name: r for r in map(Requirement, (ROOT / "requirements.txt").read_text().split())}
    assert space["sdk_version"] in needs["gradio"].specifier
    assert (space["python_version"], (ROOT / space["app_file"]).exists()) == ("3.12", True)
    assert len(space["short_description"]) <= 60
    preloaded = {entry.split()[0] for entry in space["preload_from_hub"]}
    defaults = (CATALOG[first].base or first for first, *_ in DEFAULTS.values())
    assert preloaded >= {CATALOG[name].source for name in defaults}


def test_on_zero_gpu_no_model_of_the_catalog_is_left_for_a_worker_to_load(
    tiny_catalog, monkeypatch
):
    monkeypatch.setattr(Config, "zero_gpu", True)
    monkeypatch.setattr(launching, "build", Mock())
    monkeypatch.setattr(launching, "prepare_space", Mock())
    monkeypatch.setattr(loaded, "MAX_BYTES", 25 * loaded.MAX_BYTES)  # each now fills half the room
    monkeypatch.setattr(loaded._load.cache, "getsizeof", loaded._bytes_of)  # to have it put back
    launching.launch("127.0.0.1", None, None, None, "cpu")
    monkeypatch.delattr(loaded, "load")
    assert [loaded.choose(name, "classifier", "cpu").name for name in CATALOG] == list(CATALOG)


@pytest.fixture
def scheduler():
    """A stand-in for ZeroGPU's scheduler that grants every request, and the calls that it gets."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            address = urlsplit(self.path)
            calls.append({"path": address.path} | dict(parse_qsl(address.query)))
            grant = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "0", "allowToken": "0"}
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(grant).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", calls
        server.shutdown()


@pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU's client runs on Linux alone")
@pytest.mark.slow
def test_on_zero_gpu_every_view_runs_whole_in_a_forked_worker(scheduler, saved, vitdemo, tmp_path):
    address, calls = scheduler
    (tmp_path / "cgroup").write_text("0::/\n")
    variables = {
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": address,
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(tmp_path / "cgroup"),
        "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "offloaded"),
        "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(tmp_path / "nothing"),
    }
    folders = json.dumps({kind: saved(kind) for kind in FOLDERS.values()})
    command = [sys.executable, "-m", "tests.app.on_zero_gpu", folders, str(free_port())]
    options = {"cwd": ROOT, "env": os.environ | variables, "timeout": 900}
    subprocess.run([*command, tmp_path / "facts.json"], check=True, **options)
    facts = json.loads((tmp_path / "facts.json").read_text())

    assert (facts["devices"], facts["loaded_here"]) == (["cuda"], 0)
    assert set(facts["views"].values()) == {"done"}, facts["views"]
    assert facts["idle"] == []
    here = vitdemo("classify", PHOTOS["cat"], "--model", "cifar10-vit", "--json").json
    assert facts["top"][0] == pytest.approx(here["images"][0]["top"][0], abs=1e-4)
    assert "is not a captioner" in facts["refusal"]
    asked = [int(call["durationSeconds"]) for call in calls if call["path"] == "/schedule"]
    assert len(asked) <= len(facts["views"]) + 2  # one for a view or a call, and none for a step
    assert sum(asked[:-2]) == sum(facts["booked"].values())
    assert max(facts["booked"].values()) <= QUOTA / 2, facts["booked"]
    assert [call["path"] for call in calls].count("/release") == len(asked)
