"""Files and folders that appear whole or not at all, even if the power is cut."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a free path at which to make a file or a folder. It becomes `target` on success.

    Missing parents are made. A file replaces an older file, but a folder only an empty folder.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with drafts_in(target.parent) as folder:
        yield folder / target.name
        publish([(folder / target.name, target)])


@contextmanager
def drafts_in(parent: Path) -> Iterator[Path]:
    """A hidden folder that is removed afterwards. Only a rename within one disk is atomic."""
    with TemporaryDirectory(prefix=".unfinished-", dir=parent) as folder:
        yield Path(folder)


def publish(moves: Sequence[tuple[Path, Path]]) -> None:
    """Rename each draft to its target, in order, once all of them are on the disk."""
    # A disk may store the rename before the content, and a power cut then leaves an empty file.
    for draft, _ in moves:
        for path in [*draft.rglob("*"), draft]:
            _flush(path)
    for draft, target in moves:
        os.replace(draft, target)
    for parent in {target.parent for _, target in moves}:
        _flush(parent)


def _flush(path: Path) -> None:
    # Some network and shared file systems cannot flush a folder. A file's failure is a lost write.
    with suppress(*[OSError] if path.is_dir() else []):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
