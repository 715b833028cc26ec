"""The `export` command."""

import click


@click.command()
def export() -> None:
    raise NotImplementedError
