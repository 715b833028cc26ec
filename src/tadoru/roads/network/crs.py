"""Coordinate reference systems, as pyproj knows them."""

import warnings

import numpy as np
lazy import pyproj

from tadoru.arrays import Floats
from tadoru.errors import InputError, quoted

_MARGIN_DEGREES = 5.0  # a projection is often used a little outside its own area


class CoordinateSystem:
    """The one of this name, code or definition. x is always the easting, or the longitude."""

    def __init__(self, definition: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # of the +init= that OSMnx once wrote
                crs = pyproj.CRS.from_user_input(definition)
                self._to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except pyproj.exceptions.ProjError:
            crs = None
        if crs is None or not (crs.is_geographic or crs.is_projected):
            raise InputError(f"{quoted(definition)} is not a CRS on the Earth, as EPSG:4326 is")
        self.name, self.is_geographic, self._area = crs.name, crs.is_geographic, crs.area_of_use

    def degrees(self, points: Floats) -> Floats:
        """Longitudes and latitudes in WGS 84. NaN for a point that is nowhere."""
        # Lists, since pyproj takes an array of one for a number.
        found = np.column_stack(self._to_degrees.transform(*points.T.tolist()))
        return np.where(np.isfinite(found).all(axis=1, keepdims=True), found, np.nan)

    def covers(self, point: Floats) -> bool:
        """Whether a point is in or near the area that this system is for."""
        longitude, latitude = self.degrees(point[None])[0]
        west, south, east, north = self._area.bounds if self._area else (-180, -90, 180, 90)
        width = east - west + 360 * (east < west) + 2 * _MARGIN_DEGREES
        return bool(
            (longitude - west + _MARGIN_DEGREES) % 360 <= width
            and south - _MARGIN_DEGREES <= latitude <= north + _MARGIN_DEGREES
        )
