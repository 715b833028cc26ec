import zipfile

import numpy as np
import pytest

from tadoru.errors import InputError
from tadoru.files import archive

ARRAYS = {"draws": np.ones((3, 50, 2)).T, "names": np.array(["a", "辿る"]), "count": 7}


def test_exactly_what_could_not_be_read_back_is_not_written(tmp_path, monkeypatch):
    archive.write_archive(path := tmp_path / "file", "model", 1, {"try": 1}, ARRAYS)
    with zipfile.ZipFile(path) as packed:
        size = sum(member.file_size for member in packed.infolist())

    monkeypatch.setattr(archive, "MOST_UNPACKED_BYTES", size)
    archive.write_archive(path, "model", 1, {"try": 2}, ARRAYS)
    with archive.reading_archive(path, "model", 1) as (header, _):
        assert header["try"] == 2

    earlier = path.read_bytes()
    monkeypatch.setattr(archive, "MOST_UNPACKED_BYTES", size - 1)
    with pytest.raises(InputError, match="this model is over the limit"):
        archive.write_archive(path, "model", 1, {"try": 3}, ARRAYS)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]
