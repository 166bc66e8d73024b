import json
import os
from pathlib import Path

import pytest

from regimecl.errors import DataError, SettingsError
from regimecl.io.folders import FolderKind

KIND = FolderKind("result.json", 1)


def write(folder, text, fail=None):
    with KIND.replacing(folder) as draft:
        (draft / "result.json").write_text(json.dumps({"format_version": 1, "text": text}))
        (draft / "table").write_text(text)
        if fail:
            raise fail


def contents(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_text() for path in root.rglob("*")}


def test_a_folder_appears_with_its_parents(tmp_path):
    write(tmp_path / "a" / "b", "new")
    assert KIND.read_manifest(tmp_path / "a" / "b")["text"] == "new"
    assert set(contents(tmp_path)) == {"a", "a/b", "a/b/result.json", "a/b/table"}


def test_an_earlier_result_is_replaced_and_the_users_files_stay(tmp_path):
    write(tmp_path / "out", "old")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    write(tmp_path / "out", "new")
    assert contents(tmp_path).items() >= {"out/table": "new", "out/notes.txt": "mine"}.items()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_link_keeps_pointing_at_the_result(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real" / "table").read_text() == "new"


def test_the_longest_name_works(tmp_path):
    write(tmp_path / ("n" * 255), "new")
    assert (tmp_path / ("n" * 255) / "table").read_text() == "new"


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), DataError)]
)
def test_a_failed_write_changes_nothing(tmp_path, failure, raised):
    write(tmp_path / "out", "old")
    before = contents(tmp_path)
    for name in ("out", "other"):
        with pytest.raises(raised):
            write(tmp_path / name, "new", fail=failure)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("renames", "survivor"), [(0, "old"), (1, "old"), (2, "new"), (3, "new")])
def test_an_interrupt_at_any_step_of_the_swap_leaves_one_whole_result(tmp_path, monkeypatch, renames, survivor):
    write(tmp_path / "out", "old")
    for name in ("mine", "also mine"):
        (tmp_path / "out" / name).write_text("kept")
    rename, calls = Path.rename, iter(range(100))

    def interrupted(path, target):
        if next(calls) == renames:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "new")
    assert KIND.read_manifest(tmp_path / "out")["text"] == survivor
    assert contents(tmp_path).items() >= {"out/table": survivor, "out/mine": "kept", "out/also mine": "kept"}.items()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("manifest", [None, "{", "[]", "{}", '{"format_version": 2}', '{"format_version": Infinity}'])
def test_a_folder_that_is_no_result_of_this_release_is_left_alone(tmp_path, manifest):
    (tmp_path / "thesis.tex").write_text("years of work")
    if manifest:
        (tmp_path / "result.json").write_text(manifest)
    before = contents(tmp_path)
    with pytest.raises(DataError):
        KIND.read_manifest(tmp_path)
    with pytest.raises(SettingsError, match="left alone"):
        write(tmp_path, "new")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("path", ["file", "file/below", "loop", "n" * 300, ".", ".."])
def test_an_impossible_path_is_refused_before_any_work(tmp_path, monkeypatch, path):
    (tmp_path / "file").write_text("")
    (tmp_path / "loop").symlink_to("loop")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SettingsError, match="choose"):
        KIND.check_replaceable(path)


def test_a_read_only_parent_is_refused_even_if_the_folder_is_writable(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)  # chmod would not stop root
    with pytest.raises(SettingsError, match="not a writable folder"):
        KIND.check_replaceable(tmp_path / "out")


def test_a_mount_point_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path)
    with pytest.raises(SettingsError, match="a folder inside it"):
        KIND.check_replaceable(tmp_path)
