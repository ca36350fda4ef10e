"""Builders of minimal workbooks, whose XML a test controls."""

import io
import re
import zipfile
from pathlib import Path

import openpyxl

from tests.support.helpers import build_zip

# Written by xlwt, with the rows image,score / 001,1.5 / Zoë,-2.25.
XLS_PATH = Path(__file__).parent / "table.xls"
# Written by pyarrow and pyreadstat, with the same rows and a `race` of Black, White. In SPSS and Stata, race is the
# codes 2, 1 with value labels; `skin_tone` is 1, 7, labelled Light and Dark; and `age` is 31, 99, with 99 labelled.
TYPED_TABLE_PATHS = [Path(__file__).parent / f"table.{suffix}" for suffix in ("parquet", "sav", "dta")]
ODS_TEMPLATE = (
    '<?xml version="1.0" encoding="UTF-8"?>'
    '<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" '
    'xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
    'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>'
    '<table:table table:name="Sheet1">{}</table:table></office:spreadsheet></office:body></office:document-content>'
)


def read_zip_members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def build_xlsx(values_by_address):
    """Return an .xlsx file that has no dimension record, and the same members on every call."""
    workbook = openpyxl.Workbook()
    for address, value in values_by_address.items():
        workbook.active[address] = value
    file = io.BytesIO()
    workbook.save(file)
    members = read_zip_members(file.getvalue())
    del members["docProps/core.xml"], members["xl/theme/theme1.xml"]
    return build_zip({name: re.sub(rb"<dimension [^>]*>", b"", content) for name, content in members.items()})


def build_ods(rows, trailing_xml=""):
    """Return an .ods file with one sheet: `rows` of texts and numbers, and then `trailing_xml`."""
    rows_xml = "".join(f"<table:table-row>{''.join(map(format_ods_cell, row))}</table:table-row>" for row in rows)
    return build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": '<manifest:manifest xmlns:manifest="urn:manifest"/>',
            "content.xml": ODS_TEMPLATE.format(rows_xml + trailing_xml),
        }
    )


def format_ods_cell(value):
    if isinstance(value, str):
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
    return f'<table:table-cell office:value-type="float" office:value="{value}"/>'


def format_ods_gap(row_count, column_count, last_cell_xml=""):
    """Return `row_count` empty rows, and a row of `column_count` empty cells followed by `last_cell_xml`."""
    empty_cells = f'<table:table-cell table:number-columns-repeated="{column_count}"/>'
    return (
        f'<table:table-row table:number-rows-repeated="{row_count}">{empty_cells}</table:table-row>'
        f"<table:table-row>{empty_cells}{last_cell_xml}</table:table-row>"
    )
