import gzip

import numpy as np
import pandas as pd
import pytest

from simplexnet import FileError, LimitError
from simplexnet.io import compressed
from simplexnet.io.tables.tables import read_table

CLEAN = """date,price,count,city
2024-01-13,1234.5,3,Zürich
2024-01-14,2.25,1500,Paris
2024-02-03,-0.125,7,Paris
"""
HEADER, *ROWS = CLEAN.splitlines()
EXPECTED = {
    "date": list(pd.to_datetime(["2024-01-13", "2024-01-14", "2024-02-03"])),
    "price": [1234.5, 2.25, -0.125],
    "count": [3, 1500, 7],
    "city": ["Zürich", "Paris", "Paris"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def dated(*dates):
    return "\n".join([HEADER, *(f'"{date}"{row[10:]}' for date, row in zip(dates, ROWS, strict=True))])


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with blanks": "  " + CLEAN.replace(",", " \t ").replace("\n", " \n  "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("1500", "1.500"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234").replace("1500", "1\u202f500"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1500", '"1,500"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": 'Sales, "all" shops\n\n' + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "details": "Exported,2024-03-01\nRows,3\n\n" + CLEAN,
    "padded details": "Exported,2024-03-01,,\nRows,3,,\n" + CLEAN,
    "rule": CLEAN.replace("city\n", "city\n----,-,-,---\n"),
    "dashes for units": CLEAN.replace("city\n", "city\n-,-,-,-\n"),
    "group names": ",sales,,\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("2024-02", "# February\n2024-02"),
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("city", "city,"),
    "trailing separators in the rows": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "pandas index": "\n".join(["," + HEADER, *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "R index": "\n".join([HEADER, *(f'"{i + 1}",{row}' for i, row in enumerate(ROWS))]),
    "R index without quotes": "\n".join([HEADER, *(f"row{i},{row}" for i, row in enumerate(ROWS))]),
    "typographic minus": CLEAN.replace("-0.", "\u22120."),
    "brackets": CLEAN.replace("-0.125", "(0.125)"),
    "one unit": CLEAN.replace(",3,", ",3 kg,").replace("1500", "1500 kg").replace(",7,", ",7 kg,"),
    "currency": CLEAN.replace("1234", "$1234").replace("2.25", "$2.25").replace("-0.", "-$0."),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "day first": dated("13/01/2024", "14/01/2024", "03/02/2024"),
    "month first": dated("1/13/24", "1/14/24", "2/3/24"),
    "dots": dated("13.01.2024", "14.01.2024", "3.2.2024"),
    "month names": dated("13 Jan 2024", "January 14, 2024", "03-Feb-24"),
    "twelve-hour clock": dated("1/13/2024 12:00 AM", "1/14/2024 12:00 AM", "2/3/2024 12:00 AM"),
    "compact dates": dated(20240113, 20240114, 20240203),
    "title with a comma": "Sales, 2024\n\n" + CLEAN,
    "code fence": "```csv\n" + CLEAN + "```\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_table_means_the_same_however_it_is_saved(read, text):
    assert read(text).to_dict("list") == EXPECTED


REFUSED = [
    (CLEAN.replace("2.25", "about 2"), "line 3, column 'price': 'about 2' is not a number"),
    ("Title\n\n" + CLEAN.replace("Zürich", '"a\nb"\n').replace("2.25", "x"), "line 7, column 'price'"),
    (CLEAN.replace("1234.5", "#DIV/0!"), "line 2, column 'price'"),
    ("about 0.5,1\n2,3\n4,5\n", "line 1, column 'column1'"),
    ("a\nabc\n1\n2\n3\n", "line 2, column 'a': 'abc' is not a number"),
    ("x,y\nabc,1\n1,2\n2,3\n3,4\n", "line 2, column 'x'"),
    ("w,v\n1.5 kg,1\n2 kg,1\n500 g,2\n", "line 4, column 'w': '500 g' is in another unit"),
    ("a;b\n1,234;1\n2,500;2\n", "line 2, column 'a': '1,234' may have a decimal comma"),
    ("a;b\n1,5;1\n2.5;2\n3,5;3\n", "line 3, column 'a': '2.5' does not use the column's decimal mark"),
    ("price\n1,5\n2,25\n", r"line 1 \(price\) .* such as 1,5"),
    ("a,b\n1,5,2,5\n3,5,4,5\n", "line 1 .* has 2 cells where the other rows have 4"),
    (dated("01/02/2024", "01/03/2024", "01/04/2024"), "line 2, .* the day or the month first"),
    (dated("13/01/2024", "01/14/2024", "01/04/2024"), "line 3, .* another order"),
    (CLEAN.replace("02-03", "02-30"), "line 4, .* not a date in the calendar"),
    (CLEAN.replace("2024-02-03", "today"), "line 4, .* is not a date"),
    (CLEAN.replace(",1500", ""), "line 3 .* has 3 cells where the other rows have 4"),
    (CLEAN.replace("1500", "1,500"), "line 3 .* has 5 cells"),
    ("1,2\n1,2,3\n4,5,6\n", "line 1 .* has 2 cells"),
    (CLEAN.replace("7,Paris", '7,"Paris'), "quote on line 4"),
    (CLEAN.replace("city\n", "city\nday,EUR,pieces,name\n"), "line 2, .* a row of units"),
    (CLEAN + "Total,1236.625,1510,\n", "line 5 .* totals"),
    (CLEAN.replace("count", "price"), "two columns are named 'price'"),
    ("cost;n\n987 €;1\n1.234 €;2\n12.500 €;3\n", "line 3, column 'cost': '1.234 €' .* or group thousands"),
    ("cost\tn\n987 €\t1\n12.500 €\t3\n", "line 3, column 'cost'"),
    ("mass;n\n" + "987;1\n" * 300 + "12.500;3\n", "line 302, column 'mass'"),
    (HEADER, "no rows"),
    ("\n\n", "empty"),
    (CLEAN.encode("cp1252"), "UTF-8"),
    (CLEAN.encode("utf-16"), "UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_fault_or_an_ambiguity_is_named(read, text, message):
    with pytest.raises(FileError, match=message):
        read(text)


def test_a_word_far_down_does_not_turn_numbers_into_categories(read):
    with pytest.raises(FileError, match="line 5002, column 'b': 'oops'"):
        read("a,b\n" + "1,2.5\n" * 5000 + "1,oops\n")


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "?", "-", "None", "#N/A"])
def test_missing_numbers(read, gap):
    np.testing.assert_array_equal(read(f"a,b\n{gap},1\n2.5,{gap}\n3,4\n"), [[np.nan, 1], [2.5, np.nan], [3, 4]])
    np.testing.assert_array_equal(read(f"{gap},1\n2.5,2\n3,4\n"), [[np.nan, 1], [2.5, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("1,5;2,5\n3,5;4\n", [[1.5, 2.5], [3.5, 4]]),
        ("1,5 2,5\n3,5 4\n", [[1.5, 2.5], [3.5, 4]]),
        ("100 200\n300 400\n", [[100, 200], [300, 400]]),
        ("0 1 2", [[0, 1, 2]]),
        ("1.5\n2\n", [[1.5], [2]]),
        ("Measurements\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("5.1,3.5,setosa\n4.9,3,virginica\n", [[5.1, 3.5, "setosa"], [4.9, 3, "virginica"]]),
        ("A 1,5 2,5\nB 3,5 4\n", [["A", 1.5, 2.5], ["B", 3.5, 4]]),
        ("M,3.5\nF,3\n", [["M", 3.5], ["F", 3]]),
    ],
)
def test_without_a_header_the_first_row_is_data(read, text, rows):
    table = read(text)
    assert table.to_numpy().tolist() == rows
    assert table.columns[0] == "column1"
    assert not table.attrs["header"]


def test_numbers_as_names(read):
    assert list(read("date,101,102\n2024-01-01,1,2\n2024-01-02,3,4\n")) == ["date", "101", "102"]
    assert list(read("850,852,fat\n1.5,2.5,3\n1.5,2.5,4\n")) == ["850", "852", "fat"]
    numbered = pd.DataFrame(np.random.default_rng(0).random((9, 5)))
    for index in (True, False):
        np.testing.assert_array_equal(read(numbered.to_csv(index=index)), numbered)
    with pytest.raises(FileError, match="may number the columns"):
        read(numbered[[0, 1, 2]].to_csv(index=False))


def test_categories_stay_categories(read):
    table = read("class,drive,extra,n\n1st,4WD,None,1\n2nd,FWD,Roof,2\n3rd,4WD,None,3\n")
    assert table.iloc[0].tolist() == ["1st", "4WD", "None", 1]
    assert read("zip,n\n01234,1\n99x,2\n", categories=["zip"])["zip"].tolist() == ["01234", "99x"]


def test_dayfirst_settles_ambiguous_dates(read):
    text = dated("01/02/2024", "01/03/2024", "01/04/2024")
    assert read(text, dayfirst=True)["date"].dt.month.tolist() == [2, 3, 4]
    assert read(text, dayfirst=False)["date"].dt.day.tolist() == [2, 3, 4]


def test_offsets_that_change_in_summer(read):
    times = read("t,v\n2024-03-31T01:00+01:00,1\n2024-03-31T03:00+02:00,2\n")["t"]
    assert times.tolist() == list(pd.date_range("2024-03-31", periods=2, freq="h", tz="UTC"))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("EU NA AS", ["EU", "NA", "AS"]),
        ("NA NA US", ["NA", "NA", "US"]),
        ("red NA blue", ["red", None, "blue"]),
        ("00060 060 60", ["00060", "060", "60"]),
        ("7 NA 007", ["7", "NA", "007"]),
        ("0 0.5 10", [0, 0.5, 10]),
        ("1234567890123456789 NaN 7", [1234567890123456789, None, 7]),
        ("18446744073709551615 ? 7", [2**64 - 1, None, 7]),
        ("123456789012345678901234 7 8", ["123456789012345678901234", "7", "8"]),
        ("TRUE NA false", [True, None, False]),
        ("#1001 #1002 #1003", ["#1001", "#1002", "#1003"]),
        ("#FF0000 red #00F", ["#FF0000", "red", "#00F"]),
        ("1.2.10 1.3.11 2.0.12", ["1.2.10", "1.3.11", "2.0.12"]),
        ("13-Jan-70 14-Jan-69 15-Jan-68", list(pd.to_datetime(["1970-01-13", "1969-01-14", "2068-01-15"]))),
        ("2023Q4 2024-Q1 2024q2", list(pd.to_datetime(["2023-10-01", "2024-01-01", "2024-04-01"]))),
        ("13/1/70 14/1/69 15/1/68", list(pd.to_datetime(["1970-01-13", "1969-01-14", "2068-01-15"]))),
    ],
)
@pytest.mark.parametrize("separator", ",;\t ")
def test_no_cell_changes_its_meaning(read, cells, values, separator):
    rows = (f"{cell}{separator}{i}\n" for i, cell in enumerate(cells.split()))
    column = read(f"a{separator}b\n" + "".join(rows))["a"]
    assert column.astype(object).where(column.notna(), None).tolist() == values


def test_a_code_far_down_is_kept_too(read):
    assert read("n,zip\n" + "1,90210\n" * 5000 + "2,01234\n")["zip"].iloc[-2:].tolist() == ["90210", "01234"]


def test_another_cell_shows_that_points_group_thousands(read):
    table = read("cost;share\n987 €;0,5\n1.234 €;1\n12.500 €;2\n")
    assert (table["cost"].tolist(), table.attrs["units"]) == ([987, 1234, 12500], {"cost": "€"})
    assert read("a;b\n1.234;0.5\n2.345;1\n")["a"].tolist() == [1.234, 2.345]


def test_a_count_of_days_stays_a_number(read):
    """Spreadsheets count from 1900, and R and Stata from 1970 and 1960."""
    assert read(dated(45304, 45305, 45325))["date"].tolist() == [45304, 45305, 45325]


def test_a_separator_inside_text_does_not_cut_it(read):
    assert read("id,tags\n1,a|b\n2,c|d\n3,e|f\n")["tags"].tolist() == ["a|b", "c|d", "e|f"]
    assert read("city\nNew York\nSan Jose\n")["city"].tolist() == ["New York", "San Jose"]
    assert read('n,note\n1,"a\n# b\n,\r\nc"\n# comment\n2,d\n')["note"].tolist() == ["a\n# b\n,\r\nc", "d"]


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    packed = tmp_path / "t.csv.gz"
    with pytest.raises(FileError, match="No such file"):
        read_table(packed)
    packed.write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(FileError, match="ended before"):
        read_table(packed)
    packed.write_bytes(gzip.compress(CLEAN.encode()))
    monkeypatch.setattr(compressed, "MAX_BYTES", 50)
    with pytest.raises(LimitError, match="over 50 bytes"):
        read_table(packed)


def damaged(rng):
    """A table with one fault, and either the values that it must give or the words of its refusal."""
    separator = rng.choice(list(",;\t|"))
    values = [[f"n{i}x", round(rng.normal(), 2), int(rng.integers(99)), rng.choice(["red", "blue"])] for i in range(12)]
    rows = [list(map(str, row)) for row in values]
    titles = ["Survey", ""] * rng.integers(2)
    i, j = rng.integers(len(rows)), rng.integers(1, 3)
    line, outcome = len(titles) + i + 2, values
    match rng.integers(8):
        case 0:
            rows[i][j], outcome = "l.5", f"line {line}, column {'abcd'[j]!r}: 'l.5' is not a number"
        case 1:
            rows[i][j], outcome = "5 kg", f"line {line}, column {'abcd'[j]!r}: '5 kg' is in another unit"
        case 2:
            rows[i], outcome = rows[i][:j] + rows[i][j + 1 :], f"line {line} .* has 3 cells"
        case 3:
            rows[i], outcome = [*rows[i], "7"], f"line {line} .* has 5 cells"
        case 4:
            rows[i][j], outcome = '"' + rows[i][j], f"line {line}"
        case 5:
            rows[i][j], values[i][j] = rng.choice(["", "?", "NA"]), None
        case 6:
            rows[i][0] = values[i][0] = "#" + rows[i][0]
        case 7:
            rows.insert(i, [[""], [""] * 4, ["# checked"]][rng.integers(3)])
    return "\n".join([*titles, *(separator.join(row) for row in [list("abcd"), *rows])]), outcome


@pytest.mark.parametrize("seed", range(200))
def test_each_damaged_table_gives_its_values_or_names_its_fault(read, seed):
    text, outcome = damaged(np.random.default_rng(seed))
    if isinstance(outcome, str):
        with pytest.raises(FileError, match=outcome):
            read(text)
    else:
        table = read(text).astype(object)
        assert (list(table), table.where(table.notna(), None).to_numpy().tolist()) == (list("abcd"), outcome)


def test_public_tables_match_numpy(shared):
    for name, separator, skip in [
        ("series/exchange_rate.txt.gz", ",", 0),
        ("tables/505_tecator.tsv.gz", "\t", 1),
    ]:
        expected = np.loadtxt(shared / name, delimiter=separator, skiprows=skip)
        np.testing.assert_array_equal(read_table(shared / name), expected)
