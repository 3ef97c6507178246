"""Finds a frame in which a scan is level and near the origin, whatever the mount or the map."""

import math

import numpy as np

from .jit import Scratch, cloud_kernel, element, float32, kernel

SAMPLES = 384
TRIALS = 192
ORIGIN_STEP_M = 256.0
ON_PLANE_M = 0.1
MAX_SLOPE = 0.42
SLOPE_STEP = 1 / 64  # coarse, so that the grid of a robot at rest stays still


@element
def is_valid(x: float, y: float, z: float) -> bool:
    return ((x - x) + (y - y) + (z - z) == 0) & ((x != 0) | (y != 0) | (z != 0))


def upright(up: tuple[float, ...]) -> np.ndarray:
    """(3, 3) rotation whose last row is `up`."""
    z = np.divide(up, np.abs(up).max())
    z /= np.linalg.norm(z)
    x = np.eye(3)[int(abs(z[0]) > 0.9)]
    x = x - z * (x @ z)
    x /= np.linalg.norm(x)
    return np.stack([x, np.cross(z, x), z])


@element
def draw(xyz: np.ndarray, sample: np.ndarray) -> int:
    """Fill (3, SAMPLES) `sample` with valid points from all over the cloud, skipping piles."""
    count = 0
    for turn in range(min(len(xyz), 16 * SAMPLES)):
        row = ((turn * 0x9E3779B9 & 0xFFFFFFFF) * len(xyz)) >> 32
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        fresh = is_valid(x, y, z)
        for earlier in range(max(count - 4, 0), count):
            fresh &= (
                (sample[0, earlier] != x) | (sample[1, earlier] != y) | (sample[2, earlier] != z)
            )
        sample[0, count], sample[1, count], sample[2, count] = x, y, z
        count += fresh
        if count == SAMPLES:
            return count
    if count < 16:  # Nearly all of the cloud is invalid.
        count = 0
        for row in range(len(xyz)):
            sample[0, count], sample[1, count], sample[2, count] = (
                xyz[row, 0],
                xyz[row, 1],
                xyz[row, 2],
            )
            count += is_valid(xyz[row, 0], xyz[row, 1], xyz[row, 2])
            if count == SAMPLES:
                break
    return count


@element
def _median(values: np.ndarray) -> float:
    for value in values:
        below = above = 0
        for other in values:
            below += other < value
            above += other > value
        if 2 * max(below, above) <= len(values):
            return value
    return 0.0


@element
def _likeliest_plane(
    x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> tuple[float, float, float, int]:
    """RANSAC: the gentle plane z = a x + b y + c that holds the most points, and how many."""
    best = 0.0, 0.0, 0.0, 0
    for i in range(min(TRIALS, len(x))):
        j, k = (i * 7 + 101) % len(x), (i * 13 + 229) % len(x)
        ux, uy, uz, vx, vy, vz = (
            x[j] - x[i],
            y[j] - y[i],
            z[j] - z[i],
            x[k] - x[i],
            y[k] - y[i],
            z[k] - z[i],
        )
        area = ux * vy - uy * vx
        a, b = (uz * vy - uy * vz) / area, (ux * vz - uz * vx) / area
        if a * a + b * b < MAX_SLOPE**2:
            c, held = z[i] - a * x[i] - b * y[i], 0
            for n in range(len(x)):
                held += abs(z[n] - a * x[n] - b * y[n] - c) < float32(ON_PLANE_M)
            if held > best[3]:
                best = float(a), float(b), float(c), held
    return best


@element
def _slope(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[float, float]:
    """The slope of the floor, ground or ceiling; level if there is no such plane."""
    a, b, c, held = _likeliest_plane(x, y, z)
    if held < max(len(x) // 10, 8):
        return 0.0, 0.0
    sx = sy = sz = xx = xy = yy = xz = yz = n = 0.0
    for i in range(len(x)):
        if abs(z[i] - a * x[i] - b * y[i] - c) < ON_PLANE_M:
            u, v, w = np.float64(x[i]), np.float64(y[i]), np.float64(z[i])
            n, sx, sy, sz = n + 1, sx + u, sy + v, sz + w
            xx, xy, yy, xz, yz = xx + u * u, xy + u * v, yy + v * v, xz + u * w, yz + v * w
    xx, xy, yy, xz, yz = (
        xx - sx * sx / n,
        xy - sx * sy / n,
        yy - sy * sy / n,
        xz - sx * sz / n,
        yz - sy * sz / n,
    )
    a, b = (xz * yy - yz * xy) / (xx * yy - xy * xy), (yz * xx - xz * xy) / (xx * yy - xy * xy)
    if not a * a + b * b < MAX_SLOPE**2:
        return 0.0, 0.0
    return np.rint(a / SLOPE_STEP) * SLOPE_STEP, np.rint(b / SLOPE_STEP) * SLOPE_STEP


@kernel
def fit_frame(
    sample: np.ndarray, count: int, mount: np.ndarray, near: np.ndarray, frame: np.ndarray
) -> None:
    """Fill (4, 3) `frame` so that level = frame[:3] @ (point - frame[3])."""
    for axis in range(3):
        frame[3, axis] = (
            np.rint(_median(sample[axis, : min(count, 31)]) / ORIGIN_STEP_M) * ORIGIN_STEP_M
        )
    for i in range(count):
        x, y, z = sample[0, i] - frame[3, 0], sample[1, i] - frame[3, 1], sample[2, i] - frame[3, 2]
        for axis in range(3):
            near[axis, i] = mount[axis, 0] * x + mount[axis, 1] * y + mount[axis, 2] * z
    a, b = _slope(near[0, :count], near[1, :count], near[2, :count])
    along, normal = math.sqrt(1 + a * a), math.sqrt(1 + a * a + b * b)
    for axis in range(3):
        x, y, z = mount[0, axis], mount[1, axis], mount[2, axis]
        frame[0, axis] = (x + a * z) / along
        frame[1, axis] = (y * along * along - a * b * x + b * z) / (along * normal)
        frame[2, axis] = (z - a * x - b * y) / normal


@cloud_kernel
def _draw(xyz: np.ndarray, sample: np.ndarray) -> int:
    return draw(xyz, sample)


def level_frame(xyz: np.ndarray, mount: np.ndarray, scratch: Scratch) -> np.ndarray:
    """(4, 3) float64 frame for an (N, 3) cloud; see `fit_frame`."""
    sample, frame = scratch("sample", np.float64, 3, SAMPLES), np.empty((4, 3))
    fit_frame(
        sample, _draw(xyz, sample), mount, scratch("mounted sample", float32, 3, SAMPLES), frame
    )
    return frame
