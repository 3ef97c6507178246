"""Outputs that appear whole or not at all, and never in the place of an input."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pc_selforder.io.atomic import drafts_in, publish
from pc_selforder.io.bags.description import METADATA
from pc_selforder.io.bags.layout import JOURNALS
from pc_selforder.io.files import visible_files


@contextmanager
def staged(target: Path, sources: Sequence[Path], force: bool) -> Iterator[Path]:
    """Yield a path to write instead of `target`. It and its neighbours move there on success.

    With `force`, files of the same names are replaced. Nothing else is ever deleted.
    """
    target = Path(os.path.abspath(target))
    files = [file for source in sources if source.is_dir() for file in visible_files(source)]
    inputs = {path.resolve() for path in [*sources, *files]}
    # A linked subfolder is a part of the input that lies elsewhere.
    places = {path.resolve() for path in {*sources, *(file.parent for file in files)}}
    real = target.resolve()
    if any(real.is_relative_to(place) or place.is_relative_to(real) for place in places):
        raise ValueError(f"{target} is the input, holds it or lies in it; choose another output")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {target}: {target.parent} is not a folder")
    _check([target], inputs, force)
    with drafts_in(target.parent) as folder:
        yield folder / target.name
        moves = list(_moves(folder, target.parent))
        _check([destination for _, destination in moves], inputs, force)
        # What makes the output look whole goes last.
        publish(sorted(moves, key=lambda move: move[1] in (target, target / METADATA)))


def _check(destinations: Sequence[Path], inputs: set[Path], force: bool) -> None:
    for destination in destinations:
        if destination.resolve() in inputs:
            raise ValueError(f"{destination} is an input; choose another output")
        if os.path.lexists(destination) and not force:
            raise ValueError(f"{destination} exists; choose another name, or pass --force")
        for journal in (f"{destination}{ending}" for ending in JOURNALS):
            if os.path.exists(journal):  # SQLite would apply it to the new file, and ruin that.
                raise ValueError(f"{journal} is of an older bag; remove it, or choose another name")


def _moves(folder: Path, into: Path) -> Iterator[tuple[Path, Path]]:
    for made in folder.iterdir():
        destination = into / made.name
        if made.is_dir() and destination.is_dir():
            yield from _moves(made, destination)
        elif destination.exists() and made.is_dir() != destination.is_dir():
            kind = "a folder" if destination.is_dir() else "a file"
            raise ValueError(f"{destination} is {kind}, and the output is not; choose another name")
        else:
            yield made, destination
