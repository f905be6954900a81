"""The study of captioners: each encoder and decoder's scores on Flickr8k."""

from dataclasses import dataclass

from vitdemo.captioning.study import StudyRow


@dataclass(frozen=True)
class CaptionStudy:
    rows: tuple[StudyRow, ...]
