"""The times between every pair of places."""


def matrix() -> None:
    raise NotImplementedError
