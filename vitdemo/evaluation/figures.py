"""Matplotlib figures. They avoid pyplot, whose global state is not safe across threads."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image
from torch import Tensor

from vitdemo.attacks.norms import NORMS, written
from vitdemo.evaluation.robustness import CurvePoint
from vitdemo.models.preprocess import Framing
from vitdemo.storage import atomic

DPI = 110
SEQUENTIAL, DIVERGING = "inferno", "berlin"
OKABE_ITO = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
LINES = ("-", "--", "-.", ":")
MARKERS = "os^Dv"
WARNING = "#9a3412"


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=DPI)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    for text in axes.legend(frameon=False).get_texts():
        text.set_parse_math(False)


def training_curves(history: Sequence[Mapping[str, float]]) -> Figure:
    figure = Figure(figsize=(8, 3))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.16, top=0.96, wspace=0.22)
    epochs = [row["epoch"] for row in history]
    panels = figure.subplots(1, 2)
    for axes, measure in zip(panels, ("loss", "accuracy"), strict=True):
        for name in history[0]:
            if name.endswith(measure):
                values = [row[name] for row in history]
                axes.plot(epochs, values, marker=".", label=name.replace("_", " "))
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        tidy(axes)
    panels[1].yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def draw_map(axes: Axes, framing: Framing, values: Tensor) -> AxesImage:
    """A map over the part of the photo that the model saw. The rest is faded and hatched."""
    frame, box = framing.frame, framing.box
    left, top, right, bottom = box
    axes.add_patch(Rectangle((0, 0), *frame.size, hatch="//", fill=False, lw=0, alpha=0.4))
    axes.imshow(frame, extent=(0, frame.width, frame.height, 0), alpha=0.35)
    axes.imshow(frame.crop(box), extent=(left, right, bottom, top), zorder=2)
    grid = values.numpy()
    peak, signed = float(np.abs(grid).max()), bool(grid.min() < 0)
    drawn = axes.imshow(
        grid,
        cmap=DIVERGING if signed else SEQUENTIAL,
        vmin=-peak if signed else grid.min(),
        vmax=peak,
        extent=(left, right, bottom, top),
        interpolation="bilinear",
        alpha=0.65,
        zorder=3,
    )
    axes.set(xlim=(0, frame.width), ylim=(frame.height, 0))
    axes.set_aspect(1 / framing.stretch)
    axes.set_axis_off()
    return drawn


def tinted(photo: Image.Image, values: Tensor) -> Image.Image:
    """A map over a grey copy of the photo, with no axes around it."""
    shares = ((values - values.min()) / (values.max() - values.min()).clamp(min=1e-30)).numpy()
    smooth = np.asarray(Image.fromarray(shares).resize(photo.size, Image.Resampling.BILINEAR))
    heat = Image.fromarray(colormaps[SEQUENTIAL](smooth, bytes=True)[..., :3])
    return Image.blend(photo.convert("L").convert("RGB"), heat, 0.62)


def robustness_curves(
    curves: Mapping[str, Sequence[CurvePoint]],
    title: str,
    norm: str = "linf",
    warnings: Sequence[str] = (),
) -> Figure:
    """Curves that share their epsilons, each with its 95% interval. Each doubling is one step.

    They differ in colour, line and marker, so that they can be told apart in grey print too.
    """
    footnote = "\n".join(fill(f"Warning: {each}", 115, max_lines=4) for each in warnings)
    figure = Figure(figsize=(7.5, 4 + 0.14 * len(footnote.splitlines())), layout="constrained")
    axes = figure.subplots()
    epsilons = [point.epsilon for point in next(iter(curves.values()))]
    places = np.log2([epsilons[1] / 2, *epsilons[1:]])  # 0 stands a step before the first
    styles = zip(cycle(OKABE_ITO), cycle(LINES), cycle(MARKERS))
    for (name, points), (colour, line, marker) in zip(curves.items(), styles, strict=False):
        axes.plot(
            places,
            [point.accuracy for point in points],
            color=colour,
            linestyle=line,
            marker=marker if len(points) < 20 else "",
            markersize=4.5,
            label=fill(name, 60, max_lines=2),
        )
        lows, highs = [point.low for point in points], [point.high for point in points]
        axes.fill_between(places, lows, highs, color=colour, alpha=0.13, linewidth=0)
    every = math.ceil((len(places) - 1) / 10)
    ticks = [0, *range(1, len(places), every)]
    axes.set_xticks(places[ticks], [written(epsilons[tick]) for tick in ticks])
    axes.set_xlabel(f"{NORMS[norm].title} epsilon, {NORMS[norm].unit_name}")
    axes.set(ylabel="accuracy, with its 95% interval", ylim=(-0.02, 1.02))
    axes.set_title(fill(title, 70, max_lines=3), parse_math=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    tidy(axes)
    if footnote:
        figure.supxlabel(footnote, x=0.01, ha="left", size=8, color=WARNING, parse_math=False)
    return figure
