"""The maps of one photo, side by side in one figure."""

from math import ceil
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from vitdemo.evaluation.figures import draw_map
from vitdemo.explanations.photo import Explanation, Map

MOST_COLUMNS = 3
SINKS = "\N{MULTIPLICATION SIGN} marks a sink: a patch that draws attention whatever it shows."


def map_figure(explanation: Explanation, title: str, notes: list[str]) -> Figure:
    count = len(explanation.maps)
    rows = ceil(count / MOST_COLUMNS)
    columns = ceil(count / rows)
    panel_width = 7.0 if count == 1 else 4.4
    size = (panel_width * columns, 0.72 * panel_width * rows + 0.8)
    figure = Figure(figsize=size, layout="compressed")
    letters = int(9 * size[0])  # to a line

    for place, drawn in enumerate(explanation.maps):
        axes = figure.add_subplot(rows, columns, place + 1)
        assert drawn.values is not None
        figure.colorbar(draw_map(axes, explanation.framing, drawn.values), ax=axes, shrink=0.8)
        _mark_sinks(axes, explanation, drawn)
        if count > 1:
            axes.set_title(drawn.title if drawn.by_class else f"{drawn.title} (any class)")

    figure.suptitle(fill(title, letters, max_lines=3), parse_math=False)
    lines = [SINKS, *notes] if explanation.sinks else notes
    if lines:
        text = "\n".join(fill(line, int(1.4 * letters)) for line in lines)
        figure.supxlabel(text, fontsize="small", parse_math=False)
    return figure


def _mark_sinks(axes: Axes, explanation: Explanation, drawn: Map) -> None:
    assert drawn.values is not None
    left, top, right, bottom = explanation.framing.box
    rows, columns = drawn.values.shape
    cells = [divmod(patch, columns) for patch in explanation.sinks]
    axes.plot(
        [left + (column + 0.5) * (right - left) / columns for _, column in cells],
        [top + (row + 0.5) * (bottom - top) / rows for row, _ in cells],
        "wx",
        markeredgewidth=1.5,
        path_effects=[withStroke(linewidth=3.5, foreground="black")],
        zorder=4,
    )
