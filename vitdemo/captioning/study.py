"""The captioners' scores on Flickr8k's 1,000 test photos, as `demos/captioners.py` stored them."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from vitdemo.storage import write_bytes

FORMAT_VERSION = 1
FILE = Path(__file__).with_name("study.json")


@dataclass(frozen=True)
class StudyRow:
    name: str
    encoder: str
    decoder: str
    bleu_1: float
    bleu_2: float
    bleu_3: float
    bleu_4: float
    bleu_4_low: float
    bleu_4_high: float
    cider: float
    cider_coco: float  # on everyday photos, which are unlike Flickr8k's
    repeated_subjects: int  # captions that name one twice, as in "a man and a man"
    unfinished: int
    encoder_gflops: float  # for one photo


def read_study() -> tuple[StudyRow, ...]:
    return tuple(StudyRow(**row) for row in json.loads(FILE.read_bytes())["rows"])


def write_study(rows: Iterable[StudyRow]) -> None:
    stored = {"format": FORMAT_VERSION, "rows": [asdict(row) for row in rows]}
    write_bytes(FILE, f"{json.dumps(stored, indent=2)}\n".encode())
