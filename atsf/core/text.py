"""Values and tables, as plain text and as HTML."""

import html
import textwrap
from typing import Any

import numpy as np

_MOST_ROWS = 20
_UNITS = {"predict_time": " (seconds per row)", "memorization": " (share of shuffled targets learnt)"}


def value_text(value: Any) -> str:
    """A value on one short line."""
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    if isinstance(value, np.ndarray):
        return f"<{value.size} values>"
    if hasattr(value, "get_params") and len(repr(value)) > 50:
        return f"{type(value).__name__}(...)"
    text = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    return text if len(text) <= 60 else text[:57] + "..."


def as_read(label: str) -> tuple[str, int]:
    """A metric's name as people read it, and the sign that gives its value so: errors are positive."""
    return label.removeprefix("neg_"), -1 if label.startswith("neg_") else 1


def axis_text(label: str) -> tuple[str, int]:
    """The same, with the unit where the name does not give it."""
    name, sign = as_read(label)
    return name + _UNITS.get(name, ""), sign


def params_text(params: dict[str, Any]) -> str:
    """Names and values on one line."""
    return ", ".join(f"{name}={value_text(value)}" for name, value in params.items())


def _cells(rows: list[list[Any]]) -> list[list[str]]:
    cells = [[cell if isinstance(cell, str) else value_text(cell) for cell in row] for row in rows[: _MOST_ROWS + 1]]
    hidden = len(rows) - len(cells)
    return cells + [[""] * (len(rows[0]) - 1) + [f"... and {hidden} more: see to_frame()"]] * bool(hidden)


def text_table(rows: list[list[Any]]) -> str:
    """Rows under a header, in aligned columns."""
    cells = _cells(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def labelled_lines(rows: list[tuple[str, str]]) -> str:
    """Labels down the left, each with its text wrapped beside it."""
    indent = " " * (max(len(label) for label, _ in rows) + 2)
    lines = (
        textwrap.fill(text, 110, initial_indent=label.ljust(len(indent)), subsequent_indent=indent)
        for label, text in rows
    )
    return "\n".join(lines)


def html_table(rows: list[list[Any]], caption: str, header: bool = True) -> str:
    """A table in which all text stays text. Without a header row, the first column holds labels."""
    lines = []
    for i, row in enumerate(_cells(rows)):
        tags = ["th" if (i if header else j) == 0 else "td" for j in range(len(row))]
        style = 'style="text-align:left;vertical-align:top;padding:2px 12px 2px 0"'
        lines.append(
            "".join(f"<{tag} {style}>{html.escape(cell)}</{tag}>" for tag, cell in zip(tags, row, strict=True))
        )
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    title = f'<caption style="caption-side:top;text-align:left;font-weight:bold">{html.escape(caption)}</caption>'
    return (
        f'<table class="tex2jax_ignore mathjax_ignore" style="margin:0 0 1em;table-layout:auto">{title}{body}</table>'
    )
