import os
from pathlib import Path

import pytest

from regimecl.io.atomic import is_draft, write_file
from regimecl.io.folders import FolderKind


@pytest.fixture
def steps(monkeypatch):
    """The inode of each sync, and the word `rename` for each rename, in their order."""
    taken, fsync, replace, rename = [], os.fsync, Path.replace, Path.rename
    monkeypatch.setattr(os, "fsync", lambda descriptor: taken.append(os.fstat(descriptor).st_ino) or fsync(descriptor))
    monkeypatch.setattr(Path, "replace", lambda *paths: taken.append("rename") or replace(*paths))
    monkeypatch.setattr(Path, "rename", lambda *paths: taken.append("rename") or rename(*paths))
    return taken


@pytest.mark.skipif(os.name != "posix", reason="a folder cannot be synced")
def test_a_file_is_synced_before_it_takes_its_name_and_its_folder_after(tmp_path, steps):
    write_file(tmp_path / "table", b"new")
    assert steps == [(tmp_path / "table").stat().st_ino, "rename", tmp_path.stat().st_ino]


@pytest.mark.skipif(os.name != "posix", reason="a folder cannot be synced")
def test_so_is_everything_in_a_result_folder(tmp_path, steps):
    with FolderKind("result.json", 1).replacing(tmp_path / "out") as draft:
        (draft / "inner").mkdir()
        (draft / "inner" / "table").write_text("new")
    assert set(steps[:-2]) == {path.stat().st_ino for path in tmp_path.rglob("*")}
    assert steps[-2:] == ["rename", tmp_path.stat().st_ino]


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file_and_no_draft(tmp_path, monkeypatch, failure):
    def fail(descriptor):
        assert [is_draft(path) for path in sorted(tmp_path.iterdir())] == [True, False]
        raise failure

    write_file(tmp_path / "table", b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_file(tmp_path / "table", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"table": b"old"}


def test_a_users_file_is_not_taken_for_a_draft():
    assert [name for name in (".draft", "notes.draft", ".notes.draft") if is_draft(Path(name))] == []
