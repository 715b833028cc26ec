"""The `matrix` command."""

import click


@click.command()
def matrix() -> None:
    raise NotImplementedError
