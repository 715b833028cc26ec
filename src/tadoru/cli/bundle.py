"""`tadoru bundle`"""

from pathlib import Path

import click

from tadoru.cli.options import FILE
lazy from tadoru.compiled.bundle import bundle_script


def report_bundle(out: Path) -> None:
    click.echo(f"Wrote {out}. To run it here, first compile it: python {out} ONLINE_JUDGE")


@click.command()
@click.argument("script", type=FILE)
@click.option("--out", type=FILE, required=True)
def bundle(script: Path, out: Path) -> None:
    """Write your own solver, and what it uses of Tadoru, as one file for AtCoder."""
    bundle_script(script, out)
    report_bundle(out)
