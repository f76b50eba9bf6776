"""Excel and LibreOffice workbooks, as the rows of text that their sheets show."""

import datetime
from pathlib import Path

import python_calamine as calamine

from violinid.core.errors import ViolinidError
from violinid.core.files import require_size

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # The session 1955 is stored as 1955.0.
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(getattr(cell, "value", cell))  # A formula's error has one, such as #REF!.


def _rows(sheet: calamine.CalamineSheet, tells_merges: bool) -> list[list[str]]:
    rows = [[_as_text(cell) for cell in row] for row in sheet.to_python(False, preserve_errors=True)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if tells_merges else ():
        if left == right and top < len(rows) and left < len(rows[top]):  # One value for several takes.
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def read_sheets(path: Path, most_megabytes: int) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, from row 1 on. Raises ViolinidError if the file is no workbook."""
    tells_merges = path.suffix.lower() in (".xlsx", ".xlsm", ".xls")
    try:
        require_size(path, "a manifest", most_megabytes)
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            return {
                sheet.name: _rows(workbook.get_sheet_by_name(sheet.name, load_merged_cells=tells_merges), tells_merges)
                for sheet in workbook.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            }
    except calamine.CalamineError as error:
        raise ViolinidError(
            f"{path} is not a readable workbook ({error}). Save it again with no password, or as 'CSV UTF-8'."
        ) from error
    except OSError as error:
        raise ViolinidError(f"Cannot read {path} as a manifest: {error.strerror}. Check the path.") from error
