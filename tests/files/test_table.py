"""Tables as people save them."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tadoru.errors import InputError
from tadoru.files import sheets
from tadoru.files.cells import Spelling
from tadoru.files.export import write_table
from tadoru.files.table import read_table

COLUMNS = ("id", "start_time", "total_s")
CLEAN = """id,start_time,total_s
007,2024-04-15T08:30,1750.5
NA,2024-04-02T17:05,60
1e5,2024-04-03T00:00,750
東京,,12
"""
IDS, TOTALS = ["007", "NA", "1e5", "東京"], [1750.5, 60, 750, 12]
TIMES = pd.to_datetime(["2024-04-15T08:30", "2024-04-02T17:05", "2024-04-03T00:00", None]).tolist()
SEMICOLONS = CLEAN.replace(",", ";")


def dated(*spellings):
    text = CLEAN
    for time, spelt in zip(TIMES, spellings, strict=False):
        text = text.replace(f"{time:%Y-%m-%dT%H:%M}", spelt)
    return text


def contents(source, **spelling):
    table = read_table(source, COLUMNS, Spelling(**spelling))
    ids, totals = table.ids(table.require("id")), table.seconds(table.require("total_s"), 1.0)
    return ids.tolist(), totals.tolist(), table.times(table.require("start_time"))[0].tolist()


def saved(folder, text, encoding="utf-8"):
    (folder / "t.csv").write_bytes(text.encode(encoding))
    return folder / "t.csv"


SAME = {
    "clean": CLEAN,
    "marked, CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal comma": SEMICOLONS.replace("1750.5", "1.750,5"),
    "thousands": CLEAN.replace("1750.5", '"1,750.5"'),
    "header in words": CLEAN.replace("id,start_time,total_s", "ID , Start Time,Total (s)"),
    "title and blank rows": 'Trips, "April\n\n' + CLEAN.replace("\nNA", "\n,,\n \nNA") + "\n\n",
    "extra column": CLEAN.replace("\n", ",x\n"),
    "durations": CLEAN.replace("750\n", "00:12:30\n").replace("1750.5", "0:29:10.5"),
    "day first": dated("15/04/2024 08:30", "02/04/2024 17:05", "03/04/2024 0:00"),
    "month first": dated("4/15/2024 8:30 AM", "4/2/2024 5:05 PM", "4/3/2024 12:00 AM"),
    "names": dated("15 Apr 2024 08:30", '"April 2, 2024 17:05"', "2024/4/3 0:00"),
    "Japanese": dated("2024年4月15日 8時30分", "2024年4月2日17:05"),
    "one offset": dated(
        "2024-04-15T08:30+09:00", "2024-04-02 17:05:00+0900", "2024-04-03T00:00+09"
    ),
    "Unix": dated("1713169800", "1712077500", "1712102400"),
    "Unix in other units": dated("1713169800000", "1712077500000000", "1712102400000000000"),
    "compact": dated("20240415083000", "20240402T170500", "20240403 00:00"),
    "past midnight": dated("2024-04-14 32:30:00", "2024-04-02T17:05", "2024-04-02T24:00"),
    "Java": dated(*(f"{time:%Y-%m-%dT%H:%M}+09:00[Asia/Tokyo]" for time in TIMES[:3])),
    "with units": CLEAN.replace("1750.5", "PT29M10.5S").replace(",750", ",12.5 mins"),
    "in words": CLEAN.replace("1750.5", "0h 29min. 10.5sec.").replace(",750", ",12分30秒"),
    "ISO with days": CLEAN.replace("1750.5", "P0DT0H29M10.5S"),
    ".NET and JavaScript": dated(
        "04/15/2024 08:30:00 AM +09:00",
        "Tue Apr 02 2024 17:05:00 GMT+0900 (Japan Standard Time)",
        "2024-04-03 00:00 GMT+9",
    ),
    "a separator ends each row": CLEAN.replace("\n", ",\n").replace("total_s,", "total_s"),
    "joined": CLEAN.replace("1e5,", "\ufeff" + CLEAN[:22] + "1e5,"),
    "joined in another order": CLEAN.split("東京")[0] + "total_s,id,start_time\n12,東京,\n",
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_give_the_same_table(name, tmp_path):
    assert contents(saved(tmp_path, SAME[name])) == (IDS, TOTALS, TIMES)


@pytest.mark.parametrize(
    ("text", "message", "spelling"),
    [
        (CLEAN.replace(",60", ',"60,0"'), "row 3.*decimal comma", None),
        (SEMICOLONS.replace("1750.5", "1,750"), "row 2.*--decimal", None),
        (
            dated("2024-04-15 08:30", "02/04/2024 17:05"),
            "row 3.*--date-order",
            {"date_order": "dmy"},
        ),
        (dated("24/04/15 08:30"), "two-digit year", {"date_order": "ymd"}),
        (dated("2024-04-15T07:30Z"), "--timezone", {"timezone": "Europe/Lisbon"}),
        (dated("2024-04-15 08:30 EST", "2024-04-02 5:05 PM PDT"), "time zone", None),
        (CLEAN.replace(",60", ",01:00"), "hh:mm:ss", None),
        (CLEAN.replace(",60", ",about 60"), "row 3.*not a number", None),
        (CLEAN.replace("NA,", "007,"), "row 3: duplicate id '007', first in row 2", None),
        (CLEAN.replace("total_s", "total"), "no column 'total_s'", None),
        (CLEAN.replace("start_time", "ID"), "two columns 'id'", None),
        (CLEAN.replace(",60", ",60,5"), "line 3", None),
        ("\n", "empty", None),
    ],
)
def test_what_is_unclear_is_named_and_can_be_settled(text, message, spelling, tmp_path):
    with pytest.raises(InputError, match=message):
        contents(saved(tmp_path, text))
    if spelling:
        assert contents(tmp_path / "t.csv", **spelling) == (IDS, TOTALS, TIMES)


@pytest.mark.parametrize(
    "bad", ["45397.35", "2024-02-30 08:30", "13/13/2024 08:30", "2024-13-02 08:30", "8:30 EST", "x"]
)
def test_a_bad_date_costs_its_own_row_only(bad, tmp_path):
    text = dated("15/04/2024 08:30", bad, "03/04/2024 0:00")
    times = read_table(saved(tmp_path, text), COLUMNS).times("start_time")
    assert times.local.tolist() == [TIMES[0], pd.NaT, *TIMES[2:]]
    assert times.unreadable.tolist() == [False, True, False, False]


@pytest.mark.parametrize("encoding", ["cp932", "utf-16"])
def test_another_encoding_must_be_named(encoding, tmp_path):
    with pytest.raises(InputError, match="--encoding"):
        contents(saved(tmp_path, CLEAN, encoding))
    assert contents(tmp_path / "t.csv", encoding=encoding) == (IDS, TOTALS, TIMES)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.csv.xz", "t.parquet", "t.XLSX"])
def test_every_format_round_trips_text_that_looks_like_a_formula(name, tmp_path):
    ids = ["=1+1", "'=x", "@a", "-5", "-5#1", "'plain", "#N/A", *IDS]
    frame = pd.DataFrame({"id": ids, "start_time": TIMES[0], "total_s": 1.234})
    write_table(tmp_path / name, frame)
    assert contents(tmp_path / name) == contents(frame) == (ids, [1.234] * 11, TIMES[:1] * 11)
    if name == "t.csv":
        assert "\n'=1+1," in (tmp_path / name).read_text()
    if name == "t.XLSX":
        assert openpyxl.load_workbook(tmp_path / name).active["A2"].data_type == "s"


def test_whole_numbers_that_pandas_made_floats_are_still_ids():
    table = read_table(pd.DataFrame({"id": [7, None, 4722746638]}), ["id"])
    assert table.text("id").tolist() == ["7", "", "4722746638"]


def test_a_compressed_file_counts_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "LIMIT_MIB", 1)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"id\n" + b"1\n" * 2**20))
    with pytest.raises(InputError, match="over the limit"):
        read_table(tmp_path / "t.csv.gz", COLUMNS)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.parquet", "t.xlsx"])
def test_a_truncated_file_is_refused(name, tmp_path):
    write_table(tmp_path / name, pd.DataFrame({"id": np.arange(500)}))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path / name, COLUMNS)


@given(
    st.sampled_from(list(SAME.values())),
    st.integers(0, 150),
    st.integers(0, 6),
    st.text('0123456789,;.:/-+"\n eTZ\0年٣', max_size=6),
)
def test_any_edit_gives_a_result_or_a_clear_error(tmp_path_factory, text, at, cut, new):
    path = saved(tmp_path_factory.getbasetemp(), text[:at] + new + text[at + cut :])
    try:
        ids, totals, times = contents(path)
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert len(ids) == len(totals) == len(times)
