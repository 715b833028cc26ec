"""Large data in a page, as assets/shared/data.js unpacks it: compressed, and in Base64."""

import base64
import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

Packed = dict[str, Any]

_QUICKEST = 1


def packed(values: ArrayLike, dtype: DTypeLike) -> Packed:
    """A flat array. All first bytes come first, and so on, as like bytes compress better."""
    kind = np.dtype(dtype).newbyteorder("<")
    planes = np.asarray(values).astype(kind).reshape(-1, 1).view(np.uint8).T
    return {"packed": kind.name, "base64": _deflated(planes.tobytes(), zlib.Z_RLE)}


def packed_rows(rows: ArrayLike, step: float) -> Packed:
    """A flat array, to the nearest `step`, that is small if each row is like the one before."""
    steps = np.round(np.divide(rows, step)).astype(np.int32)
    changes = np.diff(steps, axis=0, prepend=np.int32(0))
    zigzag = (changes << 1) ^ (changes >> 31)  # 0, -1, 1, -2 become 0, 1, 2, 3
    return packed(zigzag, np.uint32) | {"step": step, "width": int(np.prod(steps.shape[1:]))}


def packed_texts(texts: Iterable[str]) -> Packed:
    return {"packed": "json", "base64": _deflated(json.dumps(list(texts)).encode())}


def _deflated(raw: bytes, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    deflater = zlib.compressobj(_QUICKEST, strategy=strategy)
    return base64.b64encode(deflater.compress(raw) + deflater.flush()).decode()
