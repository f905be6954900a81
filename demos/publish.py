"""Writing a study's tables and figures into the docs."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from vitdemo.models.hardware import has_bfloat16

DOCS = Path(__file__).parents[1] / "docs"
FIGURES = DOCS / "figures"


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    threads = f"{torch.get_num_threads()} of {os.cpu_count()} cores"
    threads += " with bfloat16" if has_bfloat16(device) else ""
    version = torch.__version__.partition("+")[0]
    return f"{name[1] if name else platform.processor()}, {threads}, torch {version}"


def as_table(header: Sequence[str], rows: Iterable[Sequence[object]], note: str = "") -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    table = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    return f"{table}\n\n{note}".strip()


def write_table(
    page: str, name: str, header: Sequence[str], rows: Iterable[Sequence[object]], note: str = ""
) -> None:
    """Prints a table, and puts it between `<!-- name -->` and `<!-- /name -->` in a docs page."""
    block = as_table(header, rows, note)
    print(block, flush=True)
    path = DOCS / page
    before, _, rest = path.read_text(encoding="utf-8").partition(f"<!-- {name} -->")
    after = rest.partition(f"<!-- /{name} -->")[2] or "\n"
    path.write_text(f"{before}<!-- {name} -->\n{block}\n<!-- /{name} -->{after}", encoding="utf-8")
