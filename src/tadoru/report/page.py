"""Assemble a page: one HTML file that holds its own styles, script and data."""

import base64
import hashlib
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from tadoru.files.atomic import write_text

_ASSETS = Path(__file__).parent / "assets"
# The only forms of import and export that the scripts may use.
_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|class) (\w+))", re.MULTILINE)


def write_page(
    path: str | PathLike[str], template: str, module: str, data: Mapping[str, Any], **text: Any
) -> None:
    """Fill `template` with `text`, which is escaped. The script `module` finds `data` as DATA."""
    script = "\n".join(_linked(_ASSETS / module, {}).values())
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["commas"] = "{:,}".format
    page = environment.get_template(template).render(
        data=data,
        script=Markup(script),
        # The browser then runs no other script, and fetches nothing.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **text,
    )
    write_text(Path(path), page.encode(errors="replace").decode())  # a file's name may be any bytes


def _linked(module: Path, done: dict[Path, str]) -> dict[Path, str]:
    """Add a module to `done`, after all that it imports. Only its exports leave its scope."""
    if (module := module.resolve()) not in done:
        source = module.read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            _linked(module.parent / imported, done)
        names, body = ", ".join(_EXPORT.findall(source)), _EXPORT.sub("", _IMPORT.sub("", source))
        done[module] = (
            f"const {{{names}}} = await (async () => {{\n{body}return {{{names}}};\n}})();"
        )
    return done
