import csv

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simplexnet import FileError, read_table, write_table

TEXTS = [
    *["01234", "5 kg", "5%", "1E5", "12", "-1", "1,5", "(5)", "inf", "2024-01-31", "1/2/24", "20240131", "TRUE"],
    *["NA", "NaN", "null", "None", "?", "-", "", " ", " padded ", "u\u0308", "é", "Total", "#1001", "# note", "#"],
    *["=1+1", "+a", "-b", "@c", "'=d", "'", "'5", "'t", 'say "hi", twice', '"', "a;b", "a|b", "a\tb", "1 2", "---"],
    *["two\nlines", "a\r\nb", "a\n# b\n,\nc", "% of", "//x", "```", "red", "New York", "date", "x", "2019", "0", "1"],
]


def column(rng, rows):
    gaps = rng.random(rows) < rng.choice([0, 0.3])
    gaps[rng.integers(rows)] = False
    match rng.integers(8):
        case 0:
            return np.where(gaps, np.nan, rng.integers(0, 2**64, rows, dtype=np.uint64).view(np.float64))
        case 1:
            return np.where(gaps, np.nan, rng.normal(0, 100, rows).round(rng.choice([0, 3])))
        case 2:
            return rng.integers(0, 3, rows) + rng.choice([0, 20_000, 20240101, -(2**62)])
        case 3:
            return pd.Series(rng.integers(2**60, 2**62, rows), dtype="Int64" if gaps.any() else int).mask(gaps).array
        case 4:
            return pd.Series(rng.random(rows) < 0.5, dtype="boolean" if gaps.any() else bool).mask(gaps).array
        case 5:
            times = pd.to_datetime(rng.integers(10**4, size=rows), unit="Ds"[rng.integers(2)], utc=rng.random() < 0.5)
            return times.as_unit("us").where(~gaps)
    texts = rng.choice(np.array(TEXTS, object), rng.integers(1, 6))
    return pd.Series(rng.choice(texts, rows), dtype="str").mask(gaps).array


def frame(seed):
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([1, 2, 3, 8, 40]), rng.integers(1, 5)
    names = rng.choice(np.array([text for text in TEXTS if text] + ["date", "v"] * 9, object), width)
    index = pd.Index(column(rng, rows)) if rng.random() < 0.2 else None
    return pd.DataFrame({name: column(rng, rows) for name in names}, index)


@pytest.mark.parametrize("seed", range(400))
def test_what_is_written_reads_back_as_it_was(tmp_path, seed):
    path = tmp_path / ["t.csv", "t.TSV", "t.txt", "t.csv.gz", "t.csv.bz2", "t.csv.xz"][seed % 6]
    write_table(frame(seed), path)
    assert_frame_equal(read_table(path), frame(seed), check_exact=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"zip": ["01234", "99999"], "mass": ["5 kg", "7 kg"]},
        {"2019": [1.5, 2.5], "2020": [3, 4]},
        {"country": ["Peru", "Chad"], "2019": [1, 2]},
        {"date": [20000, 20001]},
        {"date": [20240101, 20240102]},
    ],
)
def test_what_looks_like_something_else_reads_back(tmp_path, columns):
    write_table(pd.DataFrame(columns), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").to_dict("list") == columns


def test_only_what_would_be_misread_is_marked(tmp_path):
    columns = {"=A1": ["=SUM(A1)", "b"], "zip": ["01234", "7"], "mass": ["5 kg", "7 kg"], "101": [-1.5, 2], "v": [1, 2]}
    write_table(pd.DataFrame(columns, index=["@x", "New York"]), tmp_path / "t.csv")
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == [
        ["", "'=A1", "zip", "mass", "101", "v"],
        ["'@x", "'=SUM(A1)", "01234", "'5 kg", "-1.5", "1"],
        ["New York", "b", "7", "'7 kg", "2.0", "2"],
    ]


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(FileError, match=r"one of \.csv"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "t.xlsx")
