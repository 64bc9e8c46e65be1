"""The report as a Word file, whose tables and captions can go straight into a manuscript."""

import io
import re
from itertools import product
from typing import Any

import docx
import numpy as np
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from lifecourse.reporting.outline import Grid, Illustration, Outline

WIDTH, HEIGHT = 6.7, 8.2  # inches for a figure or table, on Letter paper or A4
SIZES = (9, 8, 7, 6)  # of the type in tables
LETTER, MARGIN = 0.009, 0.04  # inches: a digit's, for each point of a wide typeface; a cell's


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
    for size in SIZES:
        style = styles.add_style(f"Table Text {size}", WD_STYLE_TYPE.PARAGRAPH)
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
    size, widths = _layout(grid)
    style = f"Table Text {size}"
    _caption(document, "Table", grid).keep_with_next = True
    table, style_id = document.add_table(0, len(widths)), document.styles[style].style_id
    table.autofit = False
    margins = _add(table._tbl.tblPr, "tblCellMar")
    table._tbl.tblPr.find(qn("w:tblLook")).addprevious(margins)  # as the schema orders them
    for side in ("left", "right"):
        _add(margins, side, w=Inches(MARGIN).twips, type="dxa")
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
    document.add_paragraph(style=style)


def _layout(grid: Grid) -> tuple[int, list[float]]:
    """The largest type that breaks no word, and if it can no estimate; and the columns' widths."""
    words, lines, whole = np.zeros((3, len(grid.headings)))
    for place, (heading, *texts) in enumerate(zip(grid.headings, *grid.rows, strict=True)):
        pieces = re.split(r" |(?<=[a-z]-)", " ".join(texts))
        bold, longest = 1.1 * max(map(len, heading.split()), default=0), max(map(len, texts))
        words[place] = min(max(bold, *map(len, pieces)), 25)
        lines[place] = max(words[place], 0.9 * longest * grid.numeric[place])
        whole[place] = max(lines[place], min(longest, 45) + 2, min(len(heading), 20) + 2)
    room = WIDTH - 2 * MARGIN * len(words)
    choices = [*product(SIZES[:2], [lines]), *product(SIZES[2:], [lines, words])]
    size, least = next(
        (each for each in choices if each[0] * LETTER * each[1].sum() <= 0.9 * room), choices[-1]
    )
    spare = room / (size * LETTER) - least.sum()
    letters = least + (whole - least) * np.clip(spare / ((whole - least).sum() or 1), 0, 1)
    return size, list(letters * min(size * LETTER, room / letters.sum()) + 2 * MARGIN)


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    """An element of Word's that python-docx has no call for."""
    named = {qn(f"w:{name}"): str(value) for name, value in attributes.items()}
    parent.append(element := OxmlElement(f"w:{tag}", named))
    return element
