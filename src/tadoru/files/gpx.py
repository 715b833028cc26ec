"""Get the points of a GPX file's tracks, as a table."""

from xml.etree import ElementTree

import pandas as pd

from tadoru.files.members import Member

HEADER = ("trip_id", "time", "lon", "lat")

_KIND = "GPX"
# A planned route is read too, to be refused for having no times. Any it has are when it was drawn.
_POINTS, _RUNS = ("trkpt", "rtept"), ("trkseg", "rte")


def track_points(member: Member) -> pd.DataFrame:
    """Numbered from 1. Each segment is a trip, named after the file; between two, GPS was off."""
    rows: list[tuple[int, str, str, str]] = []
    run = 1
    with member.opened(_KIND) as stream:
        try:
            for _, element in ElementTree.iterparse(stream):
                space, brace, name = element.tag.rpartition("}")  # 1.0 and 1.1 differ in that alone
                if name in _POINTS:
                    time = element.findtext(f"{space}{brace}time", "") if name == "trkpt" else ""
                    rows.append((run, time, element.get("lon", ""), element.get("lat", "")))
                    element.clear()
                elif name in _RUNS:
                    run += bool(rows) and rows[-1][0] == run
        except ElementTree.ParseError as error:
            raise ValueError(error) from None
    points = pd.DataFrame(rows, range(1, len(rows) + 1), HEADER).astype("str")
    stem = member.path.name[: len(member.unpacked.stem)]
    ids = stem + "/" + points["trip_id"] if rows and rows[-1][0] > 1 else stem
    times = (
        points["time"].str.strip().str.replace(r"(T[0-9:.]+)$", r"\1Z", regex=True)
    )  # by the spec
    return points.assign(trip_id=ids, time=times)
