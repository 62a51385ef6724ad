"""Line charts as images. They hold numbers only: titles and names are the page's own text."""

import base64
import dataclasses
import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from onmt.evaluation.metric import Array

# Grey for the baseline, then colours that stay apart with colour blindness (Okabe and Ito's).
_COLOURS = ("#5b6470", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("solid", "dashed", "dotted")
_MOST_MARKERS = 12
_LOGARITHMIC_RATIO = 20
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "onmt",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#c5cad1",
    "axes.labelcolor": "#5b6470",
    "xtick.color": "#5b6470",
    "ytick.color": "#5b6470",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}


def line_style(index: int) -> tuple[str, str]:
    """The colour and the dashes of a variant, in words that CSS knows too."""
    return _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]


@dataclasses.dataclass(frozen=True)
class Line:
    """One variant's curve, with the range of its seeds."""

    variant_index: int
    steps: Array
    mean: Array
    least: Array
    most: Array


def _tick(value: float, _position: int) -> str:
    return f"{value / 1000:g}k" if abs(value) >= 10_000 else f"{value:.5g}".replace("-", "−")


def chart(lines: Sequence[Line], may_be_logarithmic: bool) -> str:
    """An SVG image as a data URL."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(3.5, 2.3))
        axes = figure.add_axes((0.17, 0.19, 0.77, 0.77), xlabel="step")
        for line in lines:
            colour, dashes = line_style(line.variant_index)
            marker = "o" if len(line.steps) <= _MOST_MARKERS else ""
            axes.fill_between(line.steps, line.least, line.most, color=colour, alpha=0.13, linewidth=0)
            axes.plot(line.steps, line.mean, color=colour, linestyle=dashes, marker=marker, ms=3, lw=1.5)
        least, most = min(line.least.min() for line in lines), max(line.most.max() for line in lines)
        if may_be_logarithmic and 0 < least * _LOGARITHMIC_RATIO < most:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if most < 1000 * least else (1,)))
            axes.yaxis.set_minor_locator(NullLocator())
        else:
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=(1, 2, 5, 10)))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(_tick))
        axes.grid(axis="y", color="#e8eaee")
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
