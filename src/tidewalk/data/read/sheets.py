"""Excel workbooks, with every cell as text. Date cells come as ISO 8601."""

import polars as pl

from tidewalk.data.read.header import SAMPLE_ROWS, Rows, find_header
from tidewalk.data.read.names import Roles, distinct_names
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.table import Table
from tidewalk.errors import DataError, quoted


def read_sheet(data: bytes, name: str, roles: Roles, options: ReadOptions) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        wanted = options.get("sheet")
        if wanted not in (None, *book.sheet_names) and "user" in roles.required:
            raise DataError(f"{name} has no sheet {quoted(wanted)}, only {book.sheet_names}.")
        # An item table may be another sheet of the log's workbook.
        is_chosen = wanted is not None and "user" in roles.required
        sheets = {
            sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in book.sheet_names
            if sheet == wanted or not is_chosen
        }
    except fastexcel.FastExcelError as error:
        raise DataError(
            f"{name} is not a workbook that can be read ({str(error).splitlines()[0]})."
        ) from error

    def likeness(sheet: str) -> tuple[int, bool]:
        known = max(map(roles.recognised, _top_rows(sheets[sheet])), default=0)
        return min(known, max(len(roles.required), 2)), not sheets[sheet].is_empty()

    best = max(map(likeness, sheets))
    sheet, *rivals = [sheet for sheet in sheets if likeness(sheet) == best]
    if rivals and best[1]:
        raise DataError(
            f"{name}: the sheets {quoted(sheet)} and {quoted(rivals[0])} could each be meant. "
            "Choose one with --sheet."
        )
    cells = sheets[sheet]
    names, first_row = find_header(_top_rows(cells), roles, name)
    cells = cells.slice(first_row)
    cells.columns = distinct_names([*names, *[""] * cells.width][: cells.width])
    return Table(name, cells, f"sheet {quoted(sheet)}", lambda row: f"row {first_row + row + 1}")


def _top_rows(cells: pl.DataFrame) -> Rows:
    return [[cell or "" for cell in row] for row in cells.head(SAMPLE_ROWS).iter_rows()]
