"""Filling a template, with its plots and pictures inside the one file."""

import base64
import io
import operator
import re
from collections.abc import Mapping
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from hilum.clock import spoken
from hilum.files import write_text
from hilum.report import (
    audit_wording,
    calibration_wording,
    difference_wording,
    summary,
    tables,
    transfer_wording,
    wording,
)
from hilum.report.drawing import Plot
from hilum.words import count


def write_page(
    folder: Path, template: str, figures: Mapping[str, Plot], about: Mapping[str, str], **content: Any
) -> Path:
    """Write report.html, and each figure's SVG under figures/ as well. `about` names the data and the model."""
    about = {**about, "Made": f"{date.today().isoformat()}, with Hilum {version('hilum')}"}
    drawn = {name: figure.svg() for name, figure in figures.items()}
    for name, svg in drawn.items():
        write_text(folder / "figures" / f"{name}.svg", svg)
    inline = {name: _inline(name, svg) for name, svg in drawn.items()}
    path = folder / "report.html"
    write_text(path, _TEMPLATES.get_template(template).render(figures=inline, about=about, **content))
    return path


def _inline(name: str, svg: str) -> Markup:
    """The SVG as part of a page: no namespaces, and no id that another figure has too."""

    def rewrite(tag: re.Match[str]) -> str:
        bare = re.sub(r' xmlns(:xlink)?="[^"]*"', "", tag[0])
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{name}-", bare)

    # Tags only: a user's text lies between them, with its angle brackets escaped by matplotlib.
    return Markup(re.sub(r"<[^>]+>", rewrite, svg))


def _jpeg(pixels: np.ndarray) -> str:
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "JPEG", quality=88, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()


_TEMPLATES = Environment(
    loader=PackageLoader("hilum.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    wording=wording,
    audit_wording=audit_wording,
    calibration_wording=calibration_wording,
    difference_wording=difference_wording,
    summary_wording=summary,
    tables=tables,
    transfer_wording=transfer_wording,
)
_TEMPLATES.filters.update(
    jpeg=_jpeg,
    item=operator.getitem,
    spoken=spoken,
    percent=wording.percent,
    counted=count,
    number="{:,}".format,
    # A per-cent sign must not start a line.
    prose=lambda text: text.replace(" %", "\N{NO-BREAK SPACE}%"),
)
