"""Results in pandas are what Polars' own conversion gives, though they are built more quickly."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tidewalk.data.ids import pick
from tidewalk.data.result_frames import frame_of

COLUMNS = [
    pl.Series(["a", None, "é"]),
    pl.Series([7, 8, 2**40]),
    pl.Series([7, 8, 9], dtype=pl.UInt8),
    pl.Series([7, None, 9]),
    pl.Series([date(2026, 1, day) for day in (1, 2, 3)]),
    pl.Series([True, False, True]),
]


@pytest.mark.parametrize("size", [0, 4, 40])
@pytest.mark.parametrize("values", COLUMNS, ids=lambda values: str(values.dtype))
def test_picked_rows_in_pandas(values, size):
    rows = np.arange(size) % 3
    columns = {"item": pick(values, rows), "rank": rows + 1, "whole": values[rows]}
    found = frame_of(columns, "pandas")
    pd.testing.assert_frame_equal(found, frame_of(columns).to_pandas())


def test_a_frame_can_be_changed_without_changing_the_next():
    columns = {"item": pick(pl.Series([7, 8]), np.arange(2))}
    first = frame_of(columns, "pandas")
    first.loc[0, "item"], first.columns.name, first["more"] = 0, "mine", 1
    second = frame_of(columns, "pandas")
    assert second.to_dict("list") == {"item": [7, 8]} and second.columns.name is None
