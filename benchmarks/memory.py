"""Peak memory of a command, measured in a process of its own."""

import json
import os
import subprocess
import sys
from tempfile import TemporaryDirectory
from typing import Any


def run_measured(*arguments: object) -> tuple[dict[str, Any], float]:
    """The JSON of a vitdemo command with an empty cache, and its peak resident memory in GB."""
    command = [sys.executable, "-m", "vitdemo", *map(str, arguments), "--json"]
    with TemporaryDirectory() as cache:
        environment = os.environ | {"VITDEMO_CACHE": cache}
        child = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
        result = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return result, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
