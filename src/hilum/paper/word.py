"""A draft as a Word file."""

import io
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from hilum.files import replacing
from hilum.paper.draft import FOR_AUTHOR, Draft, Exhibit, Heading
from hilum.paper.exports import without_controls
from hilum.report.tables import Table, lines_of

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = Mm(210), Mm(297), Mm(21)
TEXT_WIDTH, TALLEST_FIGURE = PAGE_WIDTH - 2 * MARGIN, Mm(215)
CELL_STYLE = "Table Text"
NO_BREAK = "\N{NO-BREAK SPACE}"
MOST_ROWS_KEPT_TOGETHER = 22


def write_word(path: Path, draft: Draft, pictures: Mapping[str, bytes]) -> None:
    """`pictures` has each figure's PNG, by its label."""
    document = _blank_document()
    for block in draft.blocks:
        if isinstance(block, Heading):
            document.add_heading(without_controls(block.text), block.level)
        elif not isinstance(block, Exhibit):
            _add_text(document.add_paragraph(), block.text)
        elif isinstance(block.content, Table):
            _add_caption(document, block).paragraph_format.keep_with_next = True
            _add_table(document, block.content)
        else:
            _add_picture(document, pictures[block.label])
            _add_caption(document, block)
    with replacing(path) as scratch:
        document.save(str(scratch))


def _blank_document() -> Document:
    document = docx.Document()
    properties = document.core_properties
    properties.author = properties.comments = properties.last_modified_by = ""
    properties.created = properties.modified = datetime.now(UTC)

    page = document.sections[0]
    page.page_width, page.page_height = PAGE_WIDTH, PAGE_HEIGHT
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = MARGIN
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))

    styles = document.styles
    styles["Normal"].font.name = "Times New Roman"
    cell = styles.add_style(CELL_STYLE, WD_STYLE_TYPE.PARAGRAPH)
    cell.base_style = styles["Normal"]
    cell.paragraph_format.space_before = cell.paragraph_format.space_after = Pt(2)
    cell.paragraph_format.line_spacing = 1
    cell.paragraph_format.right_indent = Pt(-4)  # into the cell's margin, so that a long name need not break
    styles["Caption"].font.bold, styles["Caption"].paragraph_format.space_before = False, Pt(6)
    for name, size in {"Title": 20, "Heading 1": 14, "Heading 2": 12, "Caption": 10, CELL_STYLE: 9}.items():
        styles[name].font.size, styles[name].font.color.rgb = Pt(size), RGBColor(0, 0, 0)
    return document


def _add_text(paragraph: WordParagraph, text: str, bold: bool | None = None) -> None:
    """What is left to the author is highlighted."""
    # A number stays on one line with its sign.
    unbroken = re.sub(r" (?=%)|(?<=[<=]) ", NO_BREAK, without_controls(text))
    for part in filter(None, FOR_AUTHOR.split(unbroken)):
        run = paragraph.add_run(part)
        run.bold = bold
        if FOR_AUTHOR.fullmatch(part):
            run.font.highlight_color = WD_COLOR_INDEX.YELLOW


def _add_caption(document: Document, exhibit: Exhibit) -> WordParagraph:
    paragraph = document.add_paragraph(style="Caption")
    _add_text(paragraph, f"{exhibit.label}. ", bold=True)
    _add_text(paragraph, exhibit.caption)
    return paragraph


def _add_picture(document: Document, png: bytes) -> None:
    paragraph = document.add_paragraph()
    paragraph.alignment, paragraph.paragraph_format.keep_with_next = WD_ALIGN_PARAGRAPH.CENTER, True
    picture = paragraph.add_run().add_picture(io.BytesIO(png))
    scale = min(1, TEXT_WIDTH / picture.width, TALLEST_FIGURE / picture.height)
    picture.width, picture.height = Emu(int(scale * picture.width)), Emu(int(scale * picture.height))


def _add_table(document: Document, content: Table) -> None:
    table = document.add_table(rows=0, cols=len(content.header), style="Table Grid")
    table.autofit = False
    for column, share in zip(table.columns, content.widths(), strict=True):
        column.width = int(share * TEXT_WIDTH)
    # By its id, since python-docx searches all the styles each time that it is given one by name.
    style_id, rows = document.styles[CELL_STYLE].style_id, [content.header, *content.rows]
    for number, cells in enumerate(rows):
        row = table.add_row()
        for rule in ("w:cantSplit",) if number else ("w:cantSplit", "w:tblHeader"):
            row._tr.get_or_add_trPr().append(OxmlElement(rule))
        keep_with_next = number < len(rows) - 1 and (len(rows) <= MOST_ROWS_KEPT_TOGETHER or number < 3)
        for word_cell, cell in zip(row.cells, cells, strict=True):
            paragraph, (value, span) = word_cell.paragraphs[0], lines_of(cell)
            paragraph._p.style, paragraph.paragraph_format.keep_with_next = style_id, keep_with_next
            text = f"{value} ({span.replace(' ', NO_BREAK)})" if span else value
            _add_text(paragraph, text, bold=None if number else True)
    document.add_paragraph(style=CELL_STYLE)
