"""The secondary capture's pixels: the heat map over the film, and below it a caption that no viewer can hide."""

from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hilum.model import Prediction
from hilum.outputs.dicom.provenance import Provenance
from hilum.outputs.dicom.wording import RESEARCH_ONLY, answer
from hilum.report.pictures import overlay
from hilum.words import one_line

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")  # Pillow's own has no Greek or Cyrillic
NARROWEST = 512  # pixels; the caption of a narrower picture could not be read
LETTER_SIZE = 1 / 40  # of the width
LINE_HEIGHT = 1.35  # of the letter size
WARNING_COLOUR, TEXT_COLOUR = (255, 210, 0), (255, 255, 255)


def captioned_heat_map(film: np.ndarray, prediction: Prediction, provenance: Provenance) -> np.ndarray:
    """RGB uint8. The film lies as it is stored, so that it matches the original beside it in a viewer."""
    picture = overlay(film, prediction.lungs, prediction.heat)
    missing = max(0, NARROWEST - picture.shape[1])
    picture = np.pad(picture, ((0, 0), (missing // 2, missing - missing // 2), (0, 0)))
    return np.vstack([picture, _caption(caption_lines(prediction, provenance), picture.shape[1])])


def caption_lines(prediction: Prediction, provenance: Provenance) -> list[str]:
    lines = [RESEARCH_ONLY, f"Answer: {answer(prediction)}"]
    if prediction.status == "uncertain":
        lines.append(f"Uncertain: {prediction.reason}")
    shown = next((name for name, heat in prediction.heats.items() if heat is prediction.heat), prediction.label)
    absent = "" if prediction.label else " (not found)"  # a film without findings shows the one that came nearest
    lines.append(f"Heat map for {shown}{absent}")

    named = {shown, *prediction.label.split("|")}
    if not prediction.heats:  # of two classes, the threshold of one also explains why the answer is the other
        named.update(provenance.thresholds)
    for name, probability in prediction.probabilities.items():
        if name in named:
            threshold = f", threshold {provenance.thresholds[name]:.3f}" if name in provenance.thresholds else ""
            lines.append(f"{name}: probability {probability:.3f}{threshold}")
    if provenance.prevalence:
        lines.append(f"Assumed prevalence: {provenance.prevalence}")
    return [*lines, f"Hilum model: {provenance.title}"]


def _caption(lines: list[str], width: int) -> np.ndarray:
    size = round(width * LETTER_SIZE)
    font = ImageFont.truetype(FONT, size)
    margin, step = size // 2, round(size * LINE_HEIGHT)
    rows = [row for line in lines for row in _wrapped(one_line(line), font, width - 2 * margin)]
    caption = Image.new("RGB", (width, len(rows) * step + 2 * margin))
    pen = ImageDraw.Draw(caption)
    for place, row in enumerate(rows):
        pen.text((margin, margin + place * step), row, TEXT_COLOUR if place else WARNING_COLOUR, font)
    return np.array(caption)


def _wrapped(line: str, font: ImageFont.FreeTypeFont, width: int) -> list[str]:
    """`textwrap` counts letters, but these differ in width."""
    first, *words = line.split()
    rows = [first]
    for word in words:
        if font.getlength(f"{rows[-1]} {word}") <= width:
            rows[-1] += f" {word}"
        else:
            rows.append(word)
    return rows
