"""The report as a Word file, whose tables and captions can go straight into a manuscript."""

import io
from itertools import product
from typing import Any

import docx
import numpy as np
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from lifecourse.reporting.outline import Grid, Illustration, Outline

WIDTH, HEIGHT = 6.7, 8.2  # inches for a figure or table, on Letter paper or A4
TURNED = 9.2  # inches across a page on its side
LETTERS = {"Table Text": 0.076, "Small Table Text": 0.064}  # inches each, in a wide typeface
PADDING = 0.17  # inches, of a cell


def as_document(outline: Outline) -> bytes:
    document = _styled(outline.title)
    document.add_heading(outline.title, 0)
    if outline.verdict:
        document.add_paragraph().add_run(outline.verdict).bold = not outline.converged
    document.add_heading("Findings")
    for line in outline.findings:
        document.add_paragraph(line, "List Bullet")
    if outline.figure:
        _figure(document, outline.figure)
    document.add_heading("Contents")
    for part in outline.parts:
        within = "; ".join(section.heading for section in part.sections)
        paragraph = document.add_paragraph(style="List Bullet")
        link = _add(paragraph._p, "hyperlink", anchor=part.anchor)
        link.append(paragraph.add_run(part.heading, "Strong")._r)
        paragraph.add_run(f": {within}" * bool(within))
    for number, part in enumerate(outline.parts):
        heading = document.add_heading(part.heading)._p
        _add(heading, "bookmarkStart", id=number, name=part.anchor)
        _add(heading, "bookmarkEnd", id=number)
        for line in part.points:
            document.add_paragraph(line, "List Bullet")
        for line in part.paragraphs:
            document.add_paragraph(line)
        for section in part.sections:
            document.add_heading(section.heading, 2)
            if section.figure:
                _figure(document, section.figure)
            if section.table:
                _table(document, section.table)
            for line in section.points:
                document.add_paragraph(line, "List Bullet")
            if section.note:
                document.add_paragraph(section.note)
    document.save(contents := io.BytesIO())
    return contents.getvalue()


def _styled(title: str) -> Document:
    document = docx.Document()
    properties, styles, page = document.core_properties, document.styles, document.sections[0]
    properties.title, properties.author, properties.comments = title[:255], "", ""
    page.left_margin = page.right_margin = Inches((8.5 - WIDTH) / 2)
    sizes = {"Normal": 11, "Title": 17, "Heading 1": 14, "Heading 2": 11.5, "Caption": 9.5}
    for name, size in sizes.items():
        styles[name].font.size, styles[name].font.color.rgb = Pt(size), RGBColor(0, 0, 0)
    styles["Normal"].font.name, styles["Caption"].font.bold = "Times New Roman", False
    for name, size in (("Table Text", 9), ("Small Table Text", 7.5)):
        style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style, style.font.size = styles["Normal"], Pt(size)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(1.5), Pt(1.5), 1.0
    return document


def _caption(document: Document, kind: str, item: Illustration | Grid) -> Any:
    paragraph = document.add_paragraph(style="Caption")
    paragraph.add_run(f"{kind} {item.number}. ").bold = True
    paragraph.add_run(f"{item.caption}.")
    return paragraph.paragraph_format


def _figure(document: Document, figure: Illustration) -> None:
    width, height = figure.picture.inches
    paragraph = document.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    shape = paragraph.add_run().add_picture(
        io.BytesIO(figure.picture.files["print"]),
        Inches(width * min(1, WIDTH / width, HEIGHT / height)),
    )
    shape._inline.docPr.set("descr", figure.caption)
    _caption(document, "Figure", figure)


def _table(document: Document, grid: Grid) -> None:
    """Ruled above and below, and under headings that repeat on each page."""
    style, widths = _layout(grid)
    if turned := sum(widths) > WIDTH + 0.01:
        _turn_page(document)
    _caption(document, "Table", grid).keep_with_next = True
    table, style_id = document.add_table(0, len(widths)), document.styles[style].style_id
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Inches(width)
    lines = [grid.headings, *grid.rows]
    for place, texts in enumerate(lines):
        row, first, last = table.add_row(), place == 0, place == len(lines) - 1
        _add(row._tr.get_or_add_trPr(), "tblHeader" if first else "cantSplit")
        for cell, text, numeric in zip(row.cells, texts, grid.numeric, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style_id  # by name, each cell would search all the styles
            paragraph.add_run(text).bold = first or None
            if numeric:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if not last and (first or len(lines) <= 16):
                paragraph.paragraph_format.keep_with_next = True
            if first or last:
                borders = _add(cell._tc.get_or_add_tcPr(), "tcBorders")
                for side in ["top"] * first + ["bottom"]:
                    _add(borders, side, val="single", sz=6)
    document.add_paragraph(style="Table Text")
    if turned:
        _turn_page(document)


def _layout(grid: Grid) -> tuple[str, list[float]]:
    """The largest type that breaks no word or number, upright if it can be, and the widths."""
    least, most = np.zeros((2, len(grid.headings)))
    for place, (heading, *texts) in enumerate(zip(grid.headings, *grid.rows, strict=True)):
        whole = texts if grid.numeric[place] else " ".join(texts).split(" ")
        bold = 1.15 * max(map(len, heading.split()), default=0)
        least[place] = min(max(bold, 0.9 * max(map(len, whole))), 30)
        most[place] = max(least[place], min(max(map(len, texts)), 45), min(len(heading), 20))
    for room, style in product((WIDTH, TURNED), LETTERS):
        needed, spare = least * LETTERS[style] + PADDING, (most - least) * LETTERS[style]
        if needed.sum() + spare.sum() / 4 <= room:
            break
    widths = needed + spare * np.clip((room - needed.sum()) / (spare.sum() or 1), 0, 1)
    return style, list(widths * min(1, room / widths.sum()))


def _turn_page(document: Document) -> None:
    page = document.add_section()
    page.page_width, page.page_height = page.page_height, page.page_width
    upright = page.orientation == WD_ORIENT.PORTRAIT
    page.orientation = WD_ORIENT.LANDSCAPE if upright else WD_ORIENT.PORTRAIT


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    """An element of Word's that python-docx has no call for."""
    named = {qn(f"w:{name}"): str(value) for name, value in attributes.items()}
    parent.append(element := OxmlElement(f"w:{tag}", named))
    return element
