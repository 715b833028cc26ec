import pytest

from tadoru.errors import InputError
from tadoru.files.atomic import replacing, write_text
from tadoru.files.text import read_text


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result.txt"
    write_text(path, "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as stream:
        stream.write(b"half of the n")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_text(link, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="not an ordinary file"):
        write_text(tmp_path, "text")


@pytest.mark.parametrize(
    ("content", "message"),
    [("辿る".encode("shift_jis"), "not UTF-8"), (b"1" * 2**21, "limit")],
    ids=["sjis", "large"],
)
def test_unreadable_text_is_refused(tmp_path, content, message):
    (tmp_path / "in").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_text(tmp_path / "in", limit_mib=1)
