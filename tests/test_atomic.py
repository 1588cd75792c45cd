"""A file appears whole or not at all."""

import pytest

from mvc_jax.io.atomic import replacing


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    target = tmp_path / "labels.csv"
    target.write_text("old")
    with replacing(target) as temporary:
        temporary.write_text("new")
        assert target.read_text() == "old"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_nothing(tmp_path, failure):
    def write():
        with replacing(tmp_path / "labels.csv") as temporary:
            temporary.write_text("half")
            raise failure

    with pytest.raises(failure):
        write()
    assert not list(tmp_path.iterdir())


def test_a_missing_folder_is_reported_under_the_users_name(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match=r"labels\.csv"),
        replacing(tmp_path / "no/labels.csv"),
    ):
        pass
