"""Finds a frame in which a scan is level and near the origin, whatever the mount or the map."""

import math

import numpy as np

from .jit import Scratch, cloud_kernel, element, float32, int32, int64, kernel

Plane = tuple[float, float, float]
SAMPLES = 384
DRAWS = 16 * SAMPLES
TRIALS = 384
ENOUGH = 32  # trials times the best plane's share, after which a better one is unlikely
ORIGIN_STEP_M = 256.0
ON_PLANE_M = 0.1
MAX_SLOPE = 0.42
FIRST_SAMPLES = 31  # whose median is the origin
FEWEST_SAMPLES = 16
GOLDEN_STEP = round(2**32 * (5**0.5 - 1) / 2)  # the golden ratio, as a 32-bit fraction
SLOPE_STEP = 1 / 64  # coarse, so that the grid of a robot at rest stays still


@element
def is_valid(x: float, y: float, z: float) -> bool:
    """Finite and not all zero. `x - x` is NaN unless x is finite, and needs no branch."""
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
def sample_row(draw: int, count: int) -> int:
    """Rows in golden-ratio steps, which no ring pattern lines up with."""
    fraction = int64(draw) * GOLDEN_STEP & 2**32 - 1
    return fraction * count >> 32


@cloud_kernel
def _draw(xyz: np.ndarray, drawn: bool, sample: np.ndarray) -> int:
    """Fill (3, SAMPLES) `sample` with valid points from all over the cloud, skipping piles."""
    xs, ys, zs = sample[0], sample[1], sample[2]
    count, draws = 0, min(len(xyz), DRAWS)
    for draw in range(draws + len(xyz)):
        # Going on through every row is for clouds that are nearly all invalid.
        if count == SAMPLES or (draw >= draws and count >= FEWEST_SAMPLES):
            break
        row = draw - draws if draw >= draws else draw if drawn else sample_row(draw, len(xyz))
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        fresh = is_valid(x, y, z)
        for earlier in range(max(count - 4, 0), count):
            fresh &= (xs[earlier] != x) | (ys[earlier] != y) | (zs[earlier] != z)
        xs[count], ys[count], zs[count] = x, y, z
        count += fresh
    return count


@element
def _median(values: np.ndarray) -> float:
    """By counting, since a kernel may not allocate."""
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
    """RANSAC: the gentle plane z = a x + b y + c with the best support, and that support.

    A floor or a ceiling has nothing behind it, so a plane loses support for what it cuts through.
    """
    best, tolerance = (0.0, 0.0, 0.0, 0), float32(ON_PLANE_M)
    for trial in range(TRIALS if len(x) > 2 else 0):
        # The sample is in no order, so any three fixed strides draw a random triple.
        i, j, k = trial % len(x), (trial * 7 + 101) % len(x), (trial * 13 + 229) % len(x)
        ux, uy, uz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
        vx, vy, vz = x[k] - x[i], y[k] - y[i], z[k] - z[i]
        area = ux * vy - uy * vx
        a, b = (uz * vy - uy * vz) / area, (ux * vz - uz * vx) / area
        if a * a + b * b < MAX_SLOPE**2:
            c, above, below = z[i] - a * x[i] - b * y[i], int32(0), int32(0)
            for n in range(len(x)):
                height = z[n] - a * x[n] - b * y[n] - c
                above, below = (
                    int32(above + (height > tolerance)),
                    int32(below + (height < -tolerance)),
                )
            support = len(x) - above - below - min(above, below)
            if support > best[3]:
                best = float(a), float(b), float(c), support
        if best[3] * trial > ENOUGH * len(x):
            break
    return best


@element
def _refit(x: np.ndarray, y: np.ndarray, z: np.ndarray, plane: Plane, within_m: float) -> Plane:
    """Least squares over the points near `plane`. NaN if they do not span one."""
    a, b, c = plane
    sx = sy = sz = xx = xy = yy = xz = yz = n = 0.0
    for i in range(len(x)):
        u, v, w = np.float64(x[i]), np.float64(y[i]), np.float64(z[i])
        if abs(w - a * u - b * v - c) < within_m:
            n, sx, sy, sz = n + 1, sx + u, sy + v, sz + w
            xx, xy, yy, xz, yz = xx + u * u, xy + u * v, yy + v * v, xz + u * w, yz + v * w
    xx, xy, yy = xx - sx * sx / n, xy - sx * sy / n, yy - sy * sy / n
    xz, yz, area = xz - sx * sz / n, yz - sy * sz / n, xx * yy - xy * xy
    a, b = (xz * yy - yz * xy) / area, (yz * xx - xz * xy) / area
    return a, b, (sz - a * sx - b * sy) / n


@element
def _slope(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[float, float]:
    """The slope of the floor, ground or ceiling; level if there is no such plane."""
    a, b, c, support = _likeliest_plane(x, y, z)
    for refit in range(3):  # A narrowing band sheds the feet of the walls.
        a, b, c = _refit(x, y, z, (a, b, c), ON_PLANE_M * 0.6**refit)
    if support < max(len(x) // 12, 8) or not a * a + b * b < MAX_SLOPE**2:
        return 0.0, 0.0
    return np.rint(a / SLOPE_STEP) * SLOPE_STEP, np.rint(b / SLOPE_STEP) * SLOPE_STEP


@kernel
def fit_frame(
    sample: np.ndarray, count: int, mount: np.ndarray, near: np.ndarray, frame: np.ndarray
) -> None:
    """Fill (4, 3) `frame` so that level = frame[:3] @ (point - frame[3])."""
    for axis in range(3):
        frame[3, axis] = (
            np.rint(_median(sample[axis, : min(count, FIRST_SAMPLES)]) / ORIGIN_STEP_M)
            * ORIGIN_STEP_M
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


def level_frame(
    xyz: np.ndarray, mount: np.ndarray, scratch: Scratch, drawn: bool = False
) -> np.ndarray:
    """(4, 3) float64 frame for an (N, 3) cloud, or for its `sample_row`s if those are `drawn`."""
    sample, near = (
        scratch("sample", np.float64, 3, SAMPLES),
        scratch("mounted", float32, 3, SAMPLES),
    )
    frame = np.empty((4, 3))
    fit_frame(sample, _draw(xyz, drawn, sample), mount, near, frame)
    return frame
