"""One HTML file with its pictures inside. It is built as a tree, so users' text can only ever be text."""

import base64
import io
import itertools
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from face_core.report.tables import Chart, Grid, Table, described, printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white; max-width: 80rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { margin-top: 2.5rem; font-size: 1.2rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .6rem; text-align: right }
thead th { border-bottom: 1px solid #999; vertical-align: bottom }
tbody { white-space: nowrap }
tbody th { text-align: left; font-weight: normal }
.published { color: #555; background: #f3f3f3 }
.published th[colspan], dt, figcaption { font-weight: 600 }
dl { display: grid; grid-template-columns: max-content auto; gap: 0 1rem }
dl, .note, figure, svg { font-size: 13px }
dd { margin: 0 }
figure { display: inline-block; max-width: 100%; margin: 1rem 1.5rem 0 0; vertical-align: top }
figure td, figure thead th { padding: 1px; text-align: center; max-width: 128px; overflow-wrap: anywhere }
figure td { width: 128px }
img { display: block; width: 100%; min-width: 64px }
figure p { max-width: 380px; margin: 0 }
figure p span { display: inline-block; margin-right: 1em }
"""
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"
_DASHES = "none", "5 3"
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 370, 10, 180  # Of a chart's plot.
_LARGEST_PICTURE = 256


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    """An attribute's underscores stand for hyphens, or if last, for nothing."""
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    child = ElementTree.SubElement(parent, tag, named)
    child.text = printable(text)
    return child


def _heading(table: Element, columns: Iterable[str]) -> None:
    row = _add(_add(table, "thead"), "tr")
    for column in "", *columns:
        _add(row, "th", column, scope="col")


def _labelled_row(body: Element, label: str) -> Element:
    _add(row := _add(body, "tr"), "th", label, scope="row")
    return row


def _embedded(pixels: np.ndarray) -> str:
    picture, buffer = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((_LARGEST_PICTURE,) * 2)
    picture.save(buffer, "JPEG", quality=92, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _grid(figure: Element, grid: Grid) -> None:
    _heading(table := _add(figure, "table"), grid.columns)
    body = _add(table, "tbody")
    for label, pictures in grid.rows.items():
        row = _labelled_row(body, label)
        for column, picture in zip(grid.columns, pictures, strict=True):
            cell = _add(row, "td")
            if picture is not None:
                _add(cell, "img", src=_embedded(picture), alt=printable(f"{label}, {column}"))


def _chart(figure: Element, chart: Chart) -> None:
    points = np.concatenate([np.array(line, float) for line in chart.lines.values()])
    low, high = points.min(0), points.max(0)
    scale = np.array([_RIGHT - _LEFT, _TOP - _BOTTOM]) / np.where(high > low, high - low, 1)
    svg, legend = _add(figure, "svg", width=_RIGHT + 10, height=_BOTTOM + 22, role="img"), _add(figure, "p")
    _add(svg, "path", d=f"M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}", fill="none", stroke="#999")
    _add(svg, "text", f"{low[1]:.3g}", x=_LEFT - 5, y=_BOTTOM, text_anchor="end")
    _add(svg, "text", f"{high[1]:.3g}", x=_LEFT - 5, y=_TOP + 8, text_anchor="end")
    _add(svg, "text", f"{low[0]:,g}", x=_LEFT, y=_BOTTOM + 16)
    _add(svg, "text", chart.across, x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 16, text_anchor="middle")
    _add(svg, "text", f"{high[0]:,g}", x=_RIGHT, y=_BOTTOM + 16, text_anchor="end")
    pens = itertools.cycle(itertools.product(_DASHES, _COLOURS))
    for (label, line), (dashes, colour) in zip(chart.lines.items(), pens, strict=False):
        placed = ((np.array(line, float) - low) * scale + (_LEFT, _BOTTOM)).round(1)
        joined = " ".join(f"{x},{y}" for x, y in placed)
        _add(svg, "polyline", points=joined, fill="none", stroke=colour, stroke_width=1.5, stroke_dasharray=dashes)
        _add(svg, "circle", cx=placed[-1, 0], cy=placed[-1, 1], r=2.5, fill=colour)
        _add(legend, "span", f"{'━━' if dashes == 'none' else '╍╍'} {label}", style=f"color: {colour}")


def _figures(parent: Element, figures: Sequence[Grid | Chart]) -> None:
    for item in figures:
        _add(figure := _add(parent, "figure"), "figcaption", item.title)
        if isinstance(item, Grid):
            _grid(figure, item)
        else:
            _chart(figure, item)


def _section(section: Element, table: Table) -> None:
    def fill(body: Element, rows: list[list[str]]) -> None:
        for label, *cells in rows:
            row = _labelled_row(body, label)
            for cell in cells:
                _add(row, "td", cell)

    _add(section, "h2", table.title)
    _heading(element := _add(section, "table"), table.formats)
    fill(_add(element, "tbody"), table.shown(table.rows))
    if table.published:
        body = _add(element, "tbody", class_="published")
        _add(_add(body, "tr"), "th", f"Published, on {table.published_on}", colspan=len(table.formats) + 1)
        fill(body, table.shown(table.published))
    for note in table.footnotes:
        _add(section, "p", note, class_="note")
    protocol = _add(section, "dl")
    for key, value in table.protocol.items():
        _add(protocol, "dt", key)
        _add(protocol, "dd", described(value))
    _figures(section, table.figures)


def html(title: str, notes: Sequence[str], tables: Sequence[Table], curves: Sequence[Chart]) -> str:
    root = Element("html", lang="en")
    head, body = _add(root, "head"), _add(root, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", title)
    _add(head, "style").text = _STYLE
    _add(body, "h1", title)
    for note in notes:
        _add(body, "p", note)
    for table in tables:
        _section(_add(body, "section"), table)
    if curves:
        _add(section := _add(body, "section"), "h2", "Training")
        _figures(section, curves)
    return "<!DOCTYPE html>\n" + ElementTree.tostring(root, "unicode", method="html")
