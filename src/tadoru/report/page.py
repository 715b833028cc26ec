"""Assemble a page: one HTML file that holds its own styles, script and data."""

import base64
import hashlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, DTypeLike

from tadoru.files.atomic import write_text

_ASSETS = Path(__file__).parent / "assets"
_SHARED_SCRIPTS = ("data", "colours", "charts")


def packed(values: ArrayLike, dtype: DTypeLike) -> dict[str, str]:
    """An array as data.js unpacks it: flat, little-endian, and in Base64."""
    kind = np.dtype(dtype).newbyteorder("<")
    raw = np.asarray(values).astype(kind).tobytes()
    return {"packed": kind.name, "base64": base64.b64encode(raw).decode()}


def write_page(
    path: str | PathLike[str], name: str, scripts: list[str], data: Mapping[str, Any], **text: Any
) -> None:
    """Fill the template `name` with `text`, which is escaped. The scripts find `data` as DATA."""
    files = [_ASSETS / f"{script}.js" for script in (*_SHARED_SCRIPTS, *scripts)]
    script = "\n".join(file.read_text(encoding="utf-8") for file in files)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template(f"{name}.html").render(
        data=data,
        script=Markup(script),
        # The browser then runs no other script, and fetches nothing.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **text,
    )
    write_text(Path(path), page.encode(errors="replace").decode())  # a file's name may be any bytes
