"""Links' geometry, as lines of points."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy import shapely

from tadoru.arrays import Flags, Floats, Ints, offsets_of, row_numbers
from tadoru.files.cells import as_text, is_blank

METRES_PER_DEGREE = 111_195.0  # on a sphere of the Earth's mean radius
_TRIAL_ROWS = 10


class Shapes(NamedTuple):
    """Link i runs through points[offsets[i]:offsets[i + 1]]: none, if its shape is not known."""

    offsets: Ints
    points: Floats  # (points, 2)

    @property
    def known(self) -> Flags:
        return np.diff(self.offsets) > 0

    def ends(self) -> Floats:
        """(2, links, 2), and NaN where not known."""
        places = np.where(self.known, [self.offsets[:-1], self.offsets[1:] - 1], -1)
        return np.vstack([self.points, [np.nan, np.nan]])[places]

    def turned(self, backward: Flags) -> Shapes:
        link, entry = row_numbers(self.offsets), np.arange(len(self.points))
        mirrored = self.offsets[link] + self.offsets[link + 1] - 1 - entry
        return self._replace(points=self.points[np.where(backward[link], mirrored, entry)])

    def or_straight(self, ends: Floats) -> Shapes:
        """With a straight line between its `ends`, (2, links, 2), for a link that has no shape."""
        straight = ~self.known & np.isfinite(ends).all(axis=(0, 2))
        offsets = offsets_of(np.diff(self.offsets) + 2 * straight)
        added, points = straight[row_numbers(offsets)], np.empty((offsets[-1], 2))
        points[~added], points[added] = self.points, ends[:, straight].swapaxes(0, 1).reshape(-1, 2)
        return Shapes(offsets, points)

    def metres(self) -> Floats:
        """Along each, taking the points for longitudes and latitudes. NaN where not known."""
        longitude, latitude = np.radians(self.points.T)
        link = row_numbers(self.offsets)
        across = np.cos(latitude[:-1]) * np.cos(latitude[1:]) * np.sin(np.diff(longitude) / 2) ** 2
        haversine = np.clip(np.sin(np.diff(latitude) / 2) ** 2 + across, 0, 1)
        steps = METRES_PER_DEGREE * np.degrees(2 * np.arcsin(np.sqrt(haversine)))
        lengths = np.bincount(link[1:], steps * (link[1:] == link[:-1]), len(self.known))
        return np.where(self.known, lengths, np.nan)

    def ratios(self, length_m: Floats) -> Floats:
        """Stated lengths over `metres`, for the links that have both."""
        measured = self.metres()
        usable = (measured > 0) & (length_m > 0)
        ratios: Floats = length_m[usable] / measured[usable]
        return ratios


def no_shapes(links: int) -> Shapes:
    return Shapes(np.zeros(links + 1, np.int64), np.empty((0, 2)))


def parse_geometries(cells: pd.Series) -> tuple[Any, int]:
    """Shapely's, from its own, WKB, hex, WKT or GeoJSON; and how many cells were none of these."""
    values = cells.to_numpy(object)
    found = np.where(shapely.is_geometry(values), values, np.array(None))
    binary = np.array([isinstance(value, bytes) for value in values], bool)
    found[binary] = shapely.from_wkb(values[binary], on_invalid="ignore")
    text = as_text(cells.mask(binary | shapely.is_geometry(values)))
    text = text.str.replace("^SRID=[0-9]+;", "", regex=True)
    readers = {"0[01]": shapely.from_wkb, "[A-Za-z]": shapely.from_wkt, "{": shapely.from_geojson}
    with np.errstate(invalid="ignore"):
        for start, read in readers.items():
            chosen = text.str.match(start).to_numpy(bool)
            found[chosen] = read(text[chosen].to_numpy(object), on_invalid="ignore")
    return found, int(np.count_nonzero((binary | ~is_blank(text)) & shapely.is_missing(found)))


def parse_lines(cells: pd.Series) -> tuple[Shapes, int]:
    """And how many cells hold something that is not a line."""
    found, unread = parse_geometries(cells)
    kinds, types = shapely.get_type_id(found), shapely.GeometryType
    several = kinds == types.MULTILINESTRING
    found[several] = shapely.line_merge(found[several])
    lines = several | (kinds == types.LINESTRING)
    with np.errstate(invalid="ignore"):
        lines &= np.isfinite(shapely.length(found))
    points, link = shapely.get_coordinates(
        np.where(lines, found, np.array(None)), return_index=True
    )
    others = int(np.count_nonzero(~lines & (kinds != types.MISSING)))
    return Shapes(offsets_of(np.bincount(link, minlength=len(found))), points), unread + others


def stated_crs(cells: pd.Series) -> str | None:
    """PostGIS writes its number into each geometry."""
    first = cells.dropna()[:_TRIAL_ROWS]
    in_text = as_text(first).str.extract("^SRID=([0-9]+);")[0].dropna().astype(int).tolist()
    codes = [code for code in (*in_text, *shapely.get_srid(parse_geometries(first)[0])) if code > 0]
    return f"EPSG:{codes[0]}" if codes else None


def parse_points(cells: pd.Series) -> Floats:
    """(cells, 2), and NaN for whatever is not a point."""
    found, _ = parse_geometries(cells)
    found[shapely.is_empty(found)] = None
    return np.column_stack([shapely.get_x(found), shapely.get_y(found)])
