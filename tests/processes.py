"""Running the command line in processes of its own, and reaching those that serve."""

import json
import os
import socket
import subprocess
import sys

# For Gradio's client. The tests' servers speak plain HTTP, and reading certificates takes seconds.
QUIET = {"verbose": False, "ssl_verify": False}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def on_two_processes(*arguments):
    """The JSON of a command under torchrun, on loopback."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [*launcher, "-m", "--", "vitdemo", *map(str, arguments), "--device", "cpu", "--json"]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | loopback)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
