"""Workbooks with XML that openpyxl would not write."""

import io
import re
import zipfile

from openpyxl import Workbook


def saved(book):
    file = io.BytesIO()
    book.save(file)
    file.seek(0)
    return file


def row(number, *texts, attributes=""):
    cells = "".join(f'<c t="inlineStr"><is><t>{text}</t></is></c>' for text in texts)
    return f'<row r="{number}" {attributes}>{cells}</row>'


def with_rows(*rows, prolog="", strings=None):
    """Stored without compression, so that only the reader's own limits apply."""
    sheet = f"{prolog}<worksheet><sheetData>{''.join(rows)}</sheetData></worksheet>"
    with zipfile.ZipFile(saved(Workbook())) as empty:
        parts = {name: empty.read(name).decode() for name in empty.namelist()}
    parts["xl/worksheets/sheet1.xml"] = sheet
    if strings:
        parts["xl/strings.xml"] = f"<sst>{strings}</sst>"
        link = '<Relationship Id="s" Type="any/sharedStrings" Target="strings.xml"/>'
        links = "xl/_rels/workbook.xml.rels"
        parts[links] = re.sub("(?=</Relationships>)", link, parts[links])
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file
