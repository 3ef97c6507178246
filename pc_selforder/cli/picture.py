"""The demo's picture: the input, the kept points and their features, from one viewpoint."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from pc_selforder.colours import Palette, stretch

_BACKGROUND, _TEXT, _FAINT = "#0d1117", "#e6edf3", "#8b949e"
_AZIMUTH_RAD, _ELEVATION_RAD = np.radians(205), np.radians(38)


def save_picture(path: Path, cloud: np.ndarray, output: np.ndarray) -> None:
    """Draw an (N,) structured cloud beside the (K,) structured points of its feature topic."""
    scan, kept = (
        np.stack([rows[axis] for axis in "xyz"], 1, dtype=float) for rows in (cloud, output)
    )
    scores, features = output["score"], output["features"]
    scan = scan[np.isfinite(scan).all(axis=1) & scan.any(axis=1)]
    centre = np.median(scan, axis=0)
    radius_m = max(float(np.percentile(np.linalg.norm(scan - centre, axis=1), 88)), 1e-3)
    heights = colormaps["viridis"](0.25 + 0.75 * stretch(scan[:, 2]))
    importance = colormaps["plasma"](0.25 + 0.75 * scores)
    panels = [
        (f"Input: {len(scan):,} points", "coloured by height", scan, heights),
        (f"Kept: {len(kept):,} points", "coloured by score, yellow highest", kept, importance),
        (
            f"Features: {features.shape[1]} per point",
            "their three main components as red, green and blue",
            kept,
            Palette(features)(features),
        ),
    ]
    figure = Figure(figsize=(18, 6.6), dpi=110, facecolor=_BACKGROUND)
    for column, (title, subtitle, xyz, colours) in enumerate(panels):
        axes = figure.add_axes((column / 3 + 0.004, 0.01, 1 / 3 - 0.008, 0.87))
        screen, depth = _project((xyz - centre) / radius_m)
        far_first = np.argsort(-depth)[: np.count_nonzero(np.isfinite(depth))]
        size = np.clip(220 / np.sqrt(len(xyz)), 0.4, 12)
        across, upward = screen[far_first].T
        axes.scatter(across, upward, c=colours[far_first], s=size, linewidths=0)
        axes.set(xlim=(-1, 1), ylim=(-0.85, 1.13), aspect="equal")
        axes.set_axis_off()
        middle = (column + 0.5) / 3
        figure.text(middle, 0.945, title, color=_TEXT, size=17, weight="bold", ha="center")
        figure.text(middle, 0.905, subtitle, color=_FAINT, size=12, ha="center")
    figure.savefig(path)


def _project(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """View a scene of radius 1: (N, 2) screen positions and (N,) depths, NaN behind the eye."""
    level = np.array([np.cos(_AZIMUTH_RAD), np.sin(_AZIMUTH_RAD), 0.0])
    back = np.cos(_ELEVATION_RAD) * level + [0.0, 0.0, np.sin(_ELEVATION_RAD)]
    right = np.cross([0.0, 0.0, 1.0], level)
    distance = 2.2
    depth = distance - xyz @ back
    depth[depth < 0.1] = np.nan
    screen = xyz @ np.stack([right, np.cross(back, right)], axis=1)
    return screen * (distance / depth)[:, None], depth
