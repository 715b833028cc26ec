"""For osrm."""


def write_osrm() -> None:
    raise NotImplementedError
