"""The style that all figures share, and rendering a figure as PNG and PDF."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import matplotlib
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from analysis.formatting import capitalise_first

# From Okabe and Ito's colour-blind safe palette.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PINK = "#CC79A7"
YELLOW = "#E69F00"
SKY_BLUE = "#56B4E9"
BLACK = "#222222"
GREY = "#8A8A8A"
# Of a figure across both columns of a page, and within one.
FIGURE_WIDTH_INCHES = 7.0
COLUMN_WIDTH_INCHES = 3.4
NOTEBOOK_DPI = 110
HEADER_LINE_LENGTH = 110
# The later families are fallbacks for characters of a name or prompt that the first lacks.
FONT_FAMILIES = ["DejaVu Sans", "Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS"]
RC_PARAMS: dict[Any, Any] = {
    "font.family": [family for family in FONT_FAMILIES if family in fontManager.get_font_names()],
    "figure.figsize": (FIGURE_WIDTH_INCHES, FIGURE_WIDTH_INCHES),
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Group names are user input, and may contain "$".
    "text.parse_math": False,
    # TrueType: journals reject Type 3 fonts.
    "pdf.fonttype": 42,
}
COLUMN_RC_PARAMS: dict[Any, Any] = {
    "figure.figsize": (COLUMN_WIDTH_INCHES, COLUMN_WIDTH_INCHES),
    "font.size": 7,
    "axes.titlesize": 7,
}


class ReportFigure(Figure):
    """A figure that Jupyter displays although pyplot does not manage it."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": RC_PARAMS["pdf.fonttype"]}):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        with _apply_style():
            self.savefig(buffer, format="png", dpi=NOTEBOOK_DPI)
        return buffer.getvalue()


class FigureWithData(NamedTuple):
    """An artist whose `gid` is a drill-down query becomes a link to the images that the query selects."""

    figure: Figure
    # The plotted values, which are written to the figure's CSV file.
    data: pd.DataFrame


class FigureSpec(NamedTuple):
    draw: Callable[[], FigureWithData]
    # Both are printed on the figure, since it may be shared without its report.
    watermark: str
    score_meaning: str = ""
    # Whether it is also rendered for one column of a page.
    include_column: bool = False


class LinkRegion(NamedTuple):
    query: str
    # CSS declarations that place the link over the PNG, in percentages of its size.
    css_position: str


class RenderedFigure(NamedTuple):
    png: bytes
    pdf: bytes
    data: pd.DataFrame
    regions: list[LinkRegion]
    # The figure laid out again for one column, if that was requested.
    column_pdf: bytes | None = None


def create_figure(height_inches: float) -> ReportFigure:
    """`height_inches` is for the full width. It scales with the font size."""
    width_inches = matplotlib.rcParams["figure.figsize"][0]
    font_scale = matplotlib.rcParams["font.size"] / RC_PARAMS["font.size"]
    return ReportFigure(figsize=(width_inches, height_inches * font_scale + (1 - font_scale) * 2), layout="constrained")


def fit_to_width(count: int) -> int:
    """Scale a `count` of characters or legend columns that fits the full width to the current width and font."""
    width_scale = matplotlib.rcParams["figure.figsize"][0] / FIGURE_WIDTH_INCHES
    return max(1, round(count * width_scale * RC_PARAMS["font.size"] / matplotlib.rcParams["font.size"]))


def add_legend(figure: Figure, column_count: int, title: str | None = None) -> None:
    is_narrow = fit_to_width(column_count) < column_count
    figure.legend(loc="outside lower center", ncols=min(column_count, 2) if is_narrow else column_count, title=title)


def format_axis_label(text: str, line_length: int = 90) -> str:
    """Capitalise and wrap a label that contains an outcome's name, which may be long."""
    return textwrap.fill(capitalise_first(text), fit_to_width(line_length), max_lines=3)


def truncate_label(text: str, max_length: int = 50) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def join_notes(*notes: str) -> str:
    """Join the nonempty `notes` into one line of a figure's header."""
    return " · ".join(note for note in notes if note)


def draw_figure(spec: FigureSpec) -> ReportFigure:
    """Return the figure in the shared style, for a caller that edits or saves it."""
    with _apply_style():
        figure = cast(ReportFigure, _draw_with_header(spec).figure)
        # Ticks are created, in the current style, only when the figure is first drawn.
        figure.draw_without_rendering()
    return figure


def render_figure(spec: FigureSpec) -> RenderedFigure:
    with _apply_style():
        figure, data = _draw_with_header(spec)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=200)
        # Freeze the layout, so that the regions and the PDF match the PNG.
        figure.set_layout_engine(None)
        linked_artists = figure.findobj(lambda artist: bool(artist.get_gid()))
        regions = [LinkRegion(str(artist.get_gid()), _format_css_position(figure, artist)) for artist in linked_artists]
        pdf = _serialize_pdf(figure)
        with matplotlib.rc_context(COLUMN_RC_PARAMS):
            column_pdf = _serialize_pdf(_draw_with_header(spec).figure) if spec.include_column else None
    return RenderedFigure(png.getvalue(), pdf, data, regions, column_pdf)


@contextmanager
def _apply_style() -> Iterator[None]:
    with matplotlib.rc_context(RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def _draw_with_header(spec: FigureSpec) -> FigureWithData:
    drawn = spec.draw()
    notes = join_notes(spec.watermark, spec.score_meaning)
    if header := textwrap.fill(notes, fit_to_width(HEADER_LINE_LENGTH), max_lines=4):
        drawn.figure.suptitle(header, x=0.995, ha="right", fontsize="small", color=ORANGE if spec.watermark else BLACK)
    return drawn


def _serialize_pdf(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf", dpi=300, metadata={"CreationDate": None})
    return buffer.getvalue()


def _format_css_position(figure: Figure, artist: Artist) -> str:
    box = artist.get_window_extent().transformed(figure.transFigure.inverted())
    return f"left:{box.x0:.2%};bottom:{box.y0:.2%};width:{box.width:.2%};height:{box.height:.2%}"
