"""A table in several parts, and cells that have a type."""

import bz2
import datetime
import io
import shutil
import uuid
import zipfile
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tadoru.errors import InputError
from tadoru.files import sheets
from tadoru.files.cells import Spelling
from tadoru.files.export import write_table
from tadoru.files.table import read_table

COLUMNS = {"id": (), "total_s": ("duration_s",), "start_time": ()}
WHOLE = pd.DataFrame({"id": list("abcd"), "total_s": [1.5, 2.125, 3, 4], "start_time": ""})
FIRST, SECOND = WHOLE[:2], WHOLE[2:]


def contents(source, **spelling):
    table = read_table(source, COLUMNS, Spelling(**spelling))
    return table.ids("id").tolist(), table.seconds(table.require("total_s"), 1.0).tolist()


def workbook(path, **tabs):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in tabs.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = name if name in ("hidden", "veryHidden") else "visible"
        for row in [list(rows), *rows.to_numpy().tolist()] if hasattr(rows, "columns") else rows:
            sheet.append(row)
    book.active = len(tabs) - 1
    book.save(path)
    return path


def in_a_folder(folder):
    write_table(folder / "all/1.csv.gz", FIRST)
    write_table(folder / "all/later/2.parquet", SECOND.rename(columns={"total_s": "duration_s"}))
    write_table(folder / "all/drivers.csv", pd.DataFrame({"id": ["x"], "name": ["y"]}))
    for junk in ("README.txt", "_SUCCESS", ".1.csv.crc", "~$open.xlsx", "__MACOSX/._1.csv"):
        (folder / "all" / junk).parent.mkdir(exist_ok=True)
        (folder / "all" / junk).write_bytes(b"\xff\0")
    return folder / "all"


def archived(kind):
    return lambda folder: shutil.make_archive(folder / "packed", kind, in_a_folder(folder))


def as_spark_writes(folder):
    days = WHOLE.assign(day=["mon", "mon", "tue", "tue"])
    parquet.write_to_dataset(pa.table(days), folder / "t.parquet", ["day"])
    return folder / "t.parquet"


def without_suffixes(folder):
    with zipfile.ZipFile(folder / "t.zip", "w") as packed:
        packed.writestr("part-0", FIRST.to_csv(index=False))
        packed.writestr("part-1.bz2", bz2.compress(SECOND.to_csv(sep=";").encode()))
    return folder / "t.zip"


def in_zstandard(folder):
    with pa.output_stream(folder / "t.csv.zst") as stream:
        stream.write(WHOLE.to_csv(index=False).encode())
    return folder / "t.csv.zst"


def a_file_and_a_frame(folder):
    write_table(folder / "1.xlsx", FIRST)
    return [folder / "1.xlsx", SECOND]


def on_sheets(folder):
    old = WHOLE.assign(total_s=99)
    tabs = {"hidden": old, "notes": [["Made by", "us"]], "empty": [], "veryHidden": old}
    return workbook(folder / "t.xlsx", **tabs, jan=FIRST, feb=SECOND)


@pytest.mark.parametrize(
    "write",
    [
        in_a_folder,
        *map(archived, ("zip", "tar", "gztar", "xztar")),
        as_spark_writes,
        without_suffixes,
        in_zstandard,
        a_file_and_a_frame,
        on_sheets,
    ],
)
def test_the_parts_make_the_whole(write, tmp_path):
    assert contents(write(tmp_path)) == (list("abcd"), [1.5, 2.125, 3, 4])


def test_what_is_passed_over_is_named(tmp_path):
    (note,) = read_table(on_sheets(tmp_path), COLUMNS).notes
    assert "sheet 'notes'" in note
    assert "the hidden sheet 'hidden'" in note
    (note,) = read_table(in_a_folder(tmp_path), COLUMNS).notes
    assert ("drivers.csv" in note, "README.txt" in note, "_SUCCESS" in note) == (True, True, False)


def test_a_folder_s_name_can_be_a_column(tmp_path):
    days = read_table(as_spark_writes(tmp_path), ["id", "day"]).text("day")
    assert days.tolist() == ["mon", "mon", "tue", "tue"]


def test_a_fault_names_its_part(tmp_path):
    workbook(tmp_path / "t.xlsx", jan=FIRST, feb=SECOND.assign(total_s=[3, "soon"]))
    with pytest.raises(InputError, match="sheet 'feb', row 3: total_s 'soon'"):
        contents(tmp_path / "t.xlsx")
    workbook(tmp_path / "t.xlsx", jan=FIRST, feb=SECOND.rename(columns={"total_s": "secs"}))
    with pytest.raises(InputError, match="sheet 'feb' has no column 'total_s'"):
        contents(tmp_path / "t.xlsx")
    assert contents(tmp_path / "t.xlsx", columns={"total_s": "secs"})[1] == [1.5, 2.125, 3, 4]
    with pytest.raises(InputError, match="no column 'sesc'"):
        contents(WHOLE, columns={"total_s": "sesc"})


def test_the_limits_are_for_all_the_parts_together(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "LIMIT_MIB", 1)
    (tmp_path / "all").mkdir()
    for name in "ab":
        (tmp_path / f"all/{name}.csv").write_text("id\n" + "1234567\n" * 70_000)
    assert len(read_table(tmp_path / "all/a.csv", COLUMNS)) == 70_000
    for kind in ("zip", "gztar"):
        with pytest.raises(InputError, match="over the limit of 1 MiB"):
            read_table(shutil.make_archive(tmp_path / "t", kind, tmp_path / "all"), COLUMNS)


def test_an_empty_folder_and_a_stray_far_cell_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no table"):
        read_table(tmp_path, COLUMNS)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path / "t.xlsx", COLUMNS)


def test_only_text_has_a_decimal_mark(tmp_path):
    rows = [["id", "total_s"], [1, 1.125], [2.0, "2,375"], ["3", datetime.time(0, 1, 30)]]
    workbook(tmp_path / "t.xlsx", one=[*rows, [4.5, datetime.timedelta(hours=25)]])
    expected = (["1", "2", "3", "4.5"], [1.125, 2.375, 90, 90_000])
    assert contents(tmp_path / "t.xlsx", decimal=",") == expected
    typed = pa.table({"id": [Decimal("7.00")], "total_s": [Decimal("1.125")]})
    parquet.write_table(typed, tmp_path / "t.parquet")
    assert contents(tmp_path / "t.parquet", decimal=",") == (["7"], [1.125])


ONE = uuid.UUID(int=2**127 + 200)


@pytest.mark.parametrize(
    ("ids", "text"),
    [
        (pa.array([ONE.bytes], pa.uuid()), [str(ONE)]),
        (pa.array([ONE.bytes], pa.binary(16)), [str(ONE)]),
        (pa.array([b"abc"]), ["abc"]),
        (pa.array([2**63 - 1, None]), [str(2**63 - 1), ""]),
        (pa.array(["x", None]).dictionary_encode(), ["x", ""]),
    ],
)
def test_ids_of_any_type_are_text(ids, text, tmp_path):
    parquet.write_table(pa.table({"id": ids}), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", COLUMNS).text("id").tolist() == text


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 7, name="id"), pd.Index(["5", "6"], name="id")])
def test_ids_may_be_a_stored_index(index, tmp_path):
    FIRST[["total_s"]].set_axis(index).to_parquet(tmp_path / "t.parquet")
    assert contents(tmp_path / "t.parquet")[0] == ["5", "6"]


def test_typed_times_keep_their_zone(tmp_path):
    def times(zone, facts=None, **options):
        table = pa.table({"start_time": pa.array([1706689800], pa.timestamp("s", zone))})
        parquet.write_table(table.replace_schema_metadata(facts), tmp_path / "t.parquet", **options)
        found = read_table(tmp_path / "t.parquet", COLUMNS).times("start_time")
        return f"{found.local.iloc[0]:%H:%M}", found.zone

    assert times("+09:00") == ("17:30", "UTC+09:00")
    assert times("Europe/London") == ("08:30", "Europe/London")
    assert times("Etc/UTC") == ("08:30", "UTC")
    assert times(None) == ("08:30", None)
    old_style = {"use_deprecated_int96_timestamps": True}
    assert times(None, **old_style) == ("08:30", None)
    assert times(None, {"org.apache.spark.version": "3.5"}, **old_style) == ("08:30", "UTC")


def test_midnight_in_a_sheet_is_a_time_if_other_rows_have_one(tmp_path):
    starts = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 8, 31)]
    workbook(tmp_path / "t.xlsx", one=[["start_time"], *([start] for start in starts)])
    assert read_table(tmp_path / "t.xlsx", COLUMNS).times("start_time").local.tolist() == starts


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((safe, safe) for safe in ("-5540#0", "-5540#0-AddedOnRampEdge", "-E12", "-n1_n2", "-5")),
        *(
            (risky, "'" + risky)
            for risky in ("-1+1", "-1-2", "-SUM(A1)", "-a|b!c", "+1", "=1", "@a")
        ),
        ("a\r=1", "a\r=1"),
    ],
)
def test_another_tool_reads_back_any_id_that_no_spreadsheet_could_run(text, written, tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"id": [text], "total_s": 1.0}))
    back = pd.read_csv(io.BytesIO((tmp_path / "t.csv").read_bytes()), dtype=str)
    assert back["id"].tolist() == [written]
