"""Point-GNN (Shi and Rajkumar, CVPR 2020) with one graph iteration, on its authors' weights."""

import hashlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import cKDTree

from .methods import cell_numbers

CHECKPOINT = "car_auto_T1_train/model-1400000.data-00000-of-00001"
CHECKPOINT_SHA256 = "7c3dbc1f07b652136f8337f6d02585a9352a0aacd8edbdb214bc81a5304968b4"
# A TensorFlow data file is its tensors end to end, sorted by name. Only this one file is accepted,
# so its layout is known and TensorFlow is not needed: a step counter, then each layer's biases and
# weights. These are the widths of each perceptron, in the file's order.
STEP_BYTES = 4
WIDTHS = {
    "vertex": (300, 300, 300),
    "point": (4, 32, 64, 128, 300),
    "update": (300, 300, 300),
    "edge": (303, 300, 300),
    "shift": (300, 64, 3),
    "class": (300, 64, 4),
    "background box": (300, 64, 64, 7),
    "side box": (300, 64, 64, 7),
    "front box": (300, 64, 64, 7),
}
VERTEX_CELL_M, POINT_RADIUS_M, EDGE_RADIUS_M = 0.4, 1.0, 4.0
CAR_M = np.array([3.88, 1.5, 1.63])  # the unit of a box's length, height and width
TO_CAMERA = np.float32([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # right, down, forward
LEAST_CHANCE = 0.25  # one in the four classes
SAME_CAR = 0.01  # Votes that overlap by more are merged.
CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2

Layers = list[tuple[np.ndarray, np.ndarray]]


def read_weights(folder: Path) -> dict[str, Layers]:
    """From the authors' repository, or any folder of it down to the checkpoint's own."""
    paths = (path for path in folder.resolve().glob("**/model-*") if path.match(CHECKPOINT))
    if not (path := next(paths, None)):
        raise ValueError(f"found no {CHECKPOINT} in {folder}; clone WeijingShi/Point-GNN")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != CHECKPOINT_SHA256:
        raise ValueError(f"{path} is not the published checkpoint; download it again")
    values, weights = np.frombuffer(data, "<f4", offset=STEP_BYTES), {}
    for name, widths in WIDTHS.items():
        for inputs, outputs in pairwise(widths):
            bias, weight, values = np.split(values, [outputs, outputs + inputs * outputs])
            weights.setdefault(name, []).append((weight.reshape(inputs, outputs).copy(), bias))
    return weights


def overlap(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(M,) intersection over union in 3D. A box is its centre, length, width, height and yaw."""
    x, y, z, length, width, height, yaw = np.vstack([box, others]).T[..., None]
    plan = (CORNERS.real * length + 1j * CORNERS.imag * width) * np.exp(1j * yaw) + x + 1j * y
    outlines = shapely.polygons(np.stack([plan.real, plan.imag], -1))
    low, high, volume = (
        v.ravel() for v in (z - height / 2, z + height / 2, length * width * height)
    )
    common_m = (np.minimum(high[0], high[1:]) - np.maximum(low[0], low[1:])).clip(0)
    common = shapely.area(shapely.intersection(outlines[0], outlines[1:])) * common_m
    return common / (volume[0] + volume[1:] - common)


def _hidden(layers: Layers, x: np.ndarray) -> np.ndarray:
    for weight, bias in layers:
        x = np.maximum(x @ weight + bias, 0)
    return x


def _output(layers: Layers, x: np.ndarray) -> np.ndarray:
    weight, bias = layers[-1]
    return _hidden(layers[:-1], x) @ weight + bias


def _pooled(
    points: np.ndarray,
    vertices: np.ndarray,
    radius_m: float,
    message: Callable[[list[int], int], np.ndarray],
) -> np.ndarray:
    """For each vertex, the maximum of `message(rows of the points near it, its own number)`."""
    near = cKDTree(points).query_ball_point(vertices, radius_m)
    return np.stack([message(rows, number).max(0) for number, rows in enumerate(near)])


def _states(
    weights: dict[str, Layers], xyz: np.ndarray, reflectance: np.ndarray, vertices: np.ndarray
) -> np.ndarray:
    """(V, 300): each vertex takes in its points, and then hears once from its neighbours."""

    def from_points(rows: list[int], vertex: int) -> np.ndarray:
        return _hidden(weights["point"], np.c_[reflectance[rows], xyz[rows] - vertices[vertex]])

    state = _hidden(weights["vertex"], _pooled(xyz, vertices, POINT_RADIUS_M, from_points))
    # An edge's first layer is linear in its two ends, so it is worked out once for each vertex.
    (weight, bias), *deeper = weights["edge"]
    sent = np.c_[state, vertices] @ weight + bias
    taken = (vertices + _output(weights["shift"], state)) @ weight[-3:]

    def from_vertices(rows: list[int], vertex: int) -> np.ndarray:
        return _hidden(deeper, np.maximum(sent[rows] - taken[vertex], 0))

    heard = _pooled(vertices, vertices, EDGE_RADIUS_M, from_vertices)
    return state + _output(weights["update"], heard)


def _votes(weights: dict[str, Layers], state: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """(M, 8): a box in the LiDAR's frame and its chance, from each vertex that sees a car."""
    logits, votes = _output(weights["class"], state), []
    chances = np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
    for quarter_turns, name in enumerate(("side box", "front box")):
        code, chance = _output(weights[name], state), chances[:, 1 + quarter_turns]
        length, height, width = (np.exp(code[:, 3:6]) * CAR_M).T
        x, y, underside = ((vertices + code[:, :3] * CAR_M) @ TO_CAMERA.T).T
        yaw = -(code[:, 6] / 2 + quarter_turns + 1) * np.pi / 2
        boxes = np.c_[x, y, underside + height / 2, length, width, height, yaw, chance]
        votes.append(boxes[chance > LEAST_CHANCE])
    return np.vstack(votes)


def _merged(votes: np.ndarray) -> Iterator[np.ndarray]:
    """The median of each group of overlapping votes, scored by how well they agree with it."""
    while len(votes):
        boxes, chances = votes[:, :7], votes[:, 7]
        group = overlap(boxes[chances.argmax()], boxes) > SAME_CAR
        box = np.median(boxes[group], 0)
        yield np.append(box, overlap(box, boxes[group]) @ chances[group])
        votes = votes[~group]


def detect(weights: dict[str, Layers], xyz: np.ndarray, reflectance: np.ndarray) -> np.ndarray:
    """(M, 8): the box of each car, then its confidence."""
    if not len(xyz):
        return np.empty((0, 8))
    xyz = xyz @ TO_CAMERA
    cell = cell_numbers(xyz / VERTEX_CELL_M)
    means = np.stack([np.bincount(cell, axis) for axis in xyz.T], 1) / np.bincount(cell)[:, None]
    vertices = xyz[cKDTree(xyz).query(means)[1]]
    votes = _votes(weights, _states(weights, xyz, reflectance, vertices), vertices)
    return np.reshape(list(_merged(votes)), (-1, 8))
