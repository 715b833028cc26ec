"""`tadoru bundle`"""

from pathlib import Path

import click

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("script", type=_FILE)
@click.option("--out", type=_FILE, required=True)
def bundle(script: Path, out: Path) -> None:
    """Write your own solver, and what it uses of Tadoru, as one file for AtCoder."""
    from tadoru.compiled.bundle import bundle_script

    bundle_script(script, out)
    click.echo(f"Wrote {out}. To run it here, first compile it: python {out} ONLINE_JUDGE")
