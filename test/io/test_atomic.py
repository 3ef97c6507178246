"""The one writer behind every output, cache and checkpoint."""

import os
import subprocess
import sys

import pytest

from pc_selforder.io.atomic import atomic


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fail_halfway():
        with atomic(tmp_path / "file") as draft:
            draft.write_text("new")
            raise KeyboardInterrupt

    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_all_of_a_folder_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    target, flushed, fsync = tmp_path / "parent" / "model", {}, os.fsync

    def watch(descriptor):
        flushed[os.fstat(descriptor).st_ino] = target.exists()
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    with atomic(target) as draft:
        (draft / "below").mkdir(parents=True)
        (draft / "below" / "weights").write_text("1")
    before = {path.stat().st_ino: False for path in [target, *target.rglob("*")]}
    assert flushed == before | {target.parent.stat().st_ino: True}


def test_importing_it_loads_no_reader():
    code = "import sys, pc_selforder.io.atomic; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
