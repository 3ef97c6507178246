"""Labels a real scan without a human: removes the ground, clusters the rest, judges by size.

It is some hundred times too slow for the robot. Where it is unsure, it says so.
"""

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from pc_selforder.simulate import Kind

UNKNOWN = 255
TILE_M = 0.5
REACH_M = 100.0
ON_GROUND_M = 0.08
LOW_M = 0.25


def ground_height(xyz: np.ndarray) -> np.ndarray:
    """(N,) height of the ground under each point of a level scan.

    A morphological opening of the lowest returns removes what is under 4.5 m wide and keeps slopes.
    """
    tile = ((np.clip(xyz[:, :2], -REACH_M, REACH_M) + REACH_M) / TILE_M).astype(int).T
    lowest = np.full(tile.max(1) + 1, np.inf)
    np.minimum.at(lowest, tuple(tile), xyz[:, 2])
    nearest = ndimage.distance_transform_edt(
        np.isinf(lowest), return_distances=False, return_indices=True
    )
    return ndimage.grey_opening(ndimage.median_filter(lowest[tuple(nearest)], 3), 9)[tuple(tile)]


def _clusters(xyz: np.ndarray) -> np.ndarray:
    """Heights count half, since rings lie further apart than the points along them."""
    voxels, voxel_of = np.unique(
        np.floor(xyz * (5, 5, 2.5)).astype(np.int32), axis=0, return_inverse=True
    )
    pairs = cKDTree(voxels).query_pairs(2.5, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), pairs.T), (len(voxels), len(voxels)))
    return connected_components(links, directed=False)[1][voxel_of.ravel()]


def _judge(xy: np.ndarray, rise: np.ndarray) -> int:
    centred = xy - xy.mean(0)
    width, length = np.sort(np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1], axis=0))
    top = rise.max()
    if length > 9 or rise.min() > 2.5:
        return Kind.BUILDING
    if len(xy) < 10 or rise.min() > 0.7:
        return UNKNOWN
    if length < 0.8 and top > 2.4:
        return Kind.POLE
    if length < 1.0 and 1.2 < top < 2.0:
        return Kind.PERSON
    if 1.4 < length < 5.2 and 0.7 < width < 2.3 and 1.2 < top < 2.1:
        return Kind.VEHICLE
    return UNKNOWN


def teach(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Model labels for a level scan: (N,) uint8 Kind or UNKNOWN, and (N,) int32 cluster or 0.

    BUILDING stands for anything large.
    """
    rise = xyz[:, 2] - ground_height(xyz)
    kind = np.where(np.abs(rise) < ON_GROUND_M, Kind.GROUND, UNKNOWN).astype(np.uint8)
    thing = np.zeros(len(xyz), np.int32)
    above = np.flatnonzero(rise > LOW_M)
    if len(above):
        thing[above] = cluster = 1 + _clusters(xyz[above])
        order = np.argsort(cluster, kind="stable")
        for rows in np.split(above[order], np.flatnonzero(np.diff(cluster[order])) + 1):
            kind[rows] = _judge(xyz[rows, :2], rise[rows])
    return kind, thing
