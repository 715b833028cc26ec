"""For graphml."""


def write_graphml() -> None:
    raise NotImplementedError
