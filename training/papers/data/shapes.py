"""Sets of shapes as people download them: ModelNet, ShapeNetCore and ShapeNet Part."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from training.papers.data.dataset import Dataset, in_unit_sphere, resampled, stacked
from training.papers.data.digits import read_digits

SIDES = ("train", "test")
SHAPENET_TEST_SHARE = 0.15
Reader = Callable[[Path, int], Dataset]


def _read_hdf5(folder: Path, points: int) -> Dataset:
    """PointNet's packing of ModelNet and ShapeNet Part. Its points are already in random order."""
    import h5py

    sides = []
    for side, words in zip(SIDES, (("train", "val"), ("test",)), strict=True):
        samples = []
        for path in sorted(path for word in words for path in folder.glob(f"*{word}*.h5")):
            with h5py.File(path) as file:
                if not {"data", "label"} <= set(file):
                    raise ValueError(f"{path} holds {', '.join(file)}; expected data and label")
                arrays = {"xyz": file["data"][:, :points, :3], "label": file["label"][:].ravel()}
                if "pid" in file:
                    arrays["point_label"] = file["pid"][:, :points]
            samples += [
                dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)
            ]
        sides.append(stacked(samples, f"shapes in {folder}/*{side}*.h5"))
    names = folder / "shape_names.txt"
    numbers = range(1 + max(int(side["label"].max()) for side in sides))
    classes = names.read_text().split() if names.is_file() else list(map(str, numbers))
    return Dataset(sides[0], sides[1], classes)


def _surface(path: Path, points: int) -> np.ndarray:
    import trimesh

    try:
        mesh = trimesh.load_mesh(path, process=False, skip_materials=True)
        return in_unit_sphere(np.asarray(trimesh.sample.sample_surface(mesh, points, seed=0)[0]))
    except Exception as error:  # The library's errors have no common base.
        raise ValueError(f"cannot sample the mesh {path}: {error}") from error


def _read_meshes(folder: Path, sides: list[list[Path]], points: int) -> Dataset:
    """The class is the first folder below `folder`."""
    names = {path: path.relative_to(folder).parts[0] for side in sides for path in side}
    classes = sorted(set(names.values()))
    train, test = (
        stacked(
            [
                {"xyz": _surface(path, points), "label": np.array(classes.index(names[path]))}
                for path in tqdm(paths, f"{side} meshes")
            ],
            f"{side} meshes in {folder}",
        )
        for side, paths in zip(SIDES, sides, strict=True)
    )
    return Dataset(train, test, classes)


def _read_modelnet(folder: Path, points: int) -> Dataset:
    return _read_meshes(folder, [sorted(folder.glob(f"*/{side}/*.off")) for side in SIDES], points)


def _read_shapenet_core(folder: Path, points: int) -> Dataset:
    """The download has no split, so a fixed 15% is the test side."""
    paths = sorted(folder.glob("*/*/**/model*.obj"))
    order, held = np.random.RandomState(0).permutation(len(paths)), SHAPENET_TEST_SHARE * len(paths)
    train = [path for path, place in zip(paths, order, strict=True) if place >= held]
    return _read_meshes(folder, [train, sorted(set(paths) - set(train))], points)


def _read_shapenet_part(folder: Path, points: int) -> Dataset:
    """Rows of x y z nx ny nz part. As is usual, the official validation list joins the training."""
    lines = (folder / "synsetoffset2category.txt").read_text().split()
    classes, synsets, rng, sides = lines[::2], lines[1::2], np.random.default_rng(0), []
    for words in (("train", "val"), ("test",)):
        lists = (folder / "train_test_split" / f"shuffled_{word}_file_list.json" for word in words)
        samples = []
        for entry in tqdm([entry for path in lists for entry in json.loads(path.read_bytes())]):
            synset, name = entry.split("/")[-2:]
            rows = np.loadtxt(folder / synset / f"{name}.txt", ndmin=2)
            rows = rows[resampled(len(rows), points, rng)]
            samples.append(
                {
                    "xyz": in_unit_sphere(rows[:, :3]),
                    "label": np.array(synsets.index(synset)),
                    "point_label": rows[:, -1].astype(int),
                }
            )
        sides.append(stacked(samples, f"{words[0]} shapes in {folder}"))
    return Dataset(sides[0], sides[1], classes)


# Each layout is known by a file that only it has.
LAYOUTS: dict[str, Reader] = {
    "*train*.h5": _read_hdf5,
    "*/train/*.off": _read_modelnet,
    "synsetoffset2category.txt": _read_shapenet_part,
    "*/*/**/model*.obj": _read_shapenet_core,
    "mnist*.csv*": read_digits,
}


def reader_for(folder: Path) -> Reader | None:
    return next((reader for mark, reader in LAYOUTS.items() if any(folder.glob(mark))), None)


def read_shapes(folder: Path, points: int, split: str = "test", classes: str = "all") -> Dataset:
    reader = reader_for(folder)
    if reader is None:
        raise ValueError(f"found no shapes in {folder}; expected one of {', '.join(LAYOUTS)}")
    dataset = reader(folder, points)
    return (dataset.for_validation() if split == "validation" else dataset).of_classes(classes)
