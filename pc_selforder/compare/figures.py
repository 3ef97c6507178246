"""The report's pictures and interactive views. No text of the user's goes into them."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from pc_selforder.compare.measures import GAP_PERCENTILES, OURS, Outcome
from pc_selforder.compare.peers import random_points
from pc_selforder.compare.study import Row
from pc_selforder.pictures.colours import stretch
from pc_selforder.pictures.panels import BACKGROUND, TEXT, Panel, draw_panels, height_colours

MAX_DRAWN = 60_000
"""More points than this in one view are thinned at random."""

_THEME = {"template": "plotly_dark", "paper_bgcolor": BACKGROUND, "plot_bgcolor": BACKGROUND}
_LINE_COLOURS = ("#f2cc60", "#58a6ff", "#8b949e", "#56d364")


def picture_uri(scan: np.ndarray, outcomes: Mapping[str, Outcome]) -> str:
    """A PNG of each method's points, as a data URI."""
    panels = []
    for method, outcome in outcomes.items():
        xyz = random_points(outcome.xyz, MAX_DRAWN)
        subtitle = f"{len(outcome.xyz):,} points, gap p99 {outcome.gap_m(99):.2f} m"
        panels.append(Panel(method, subtitle, xyz, height_colours(xyz, scan)))
    png = io.BytesIO()
    draw_panels(panels, scan, columns=2).savefig(png, format="png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def view_html(scan: np.ndarray, outcomes: Mapping[str, Outcome]) -> str:
    """One 3D scene, with a button for each method and for the input. It carries plotly.js."""
    clouds = {method: outcome.xyz for method, outcome in outcomes.items()} | {"Input": scan}
    figure, buttons = go.Figure(), []
    for name, points in clouds.items():
        xyz = random_points(points, MAX_DRAWN).astype(np.float32)
        shade = stretch(xyz[:, 2], among=scan[:, 2]).astype(np.float32)
        marker = {"size": 1.6, "color": shade, "colorscale": "Viridis", "cmin": -0.33, "cmax": 1}
        axes = dict(zip("xyz", xyz.T, strict=True))
        figure.add_scatter3d(**axes, name=name, mode="markers", marker=marker, visible=name == OURS)
        shown = [other == name for other in clouds]
        buttons.append({"label": name, "method": "restyle", "args": [{"visible": shown}]})
    # Fixed ranges, so that the view stays still from one method to the next.
    low, high = np.percentile(scan, [0.05, 99.95], axis=0) + np.array([[-0.5], [0.5]])
    scale = 0.8 * max(np.percentile(np.linalg.norm(scan, axis=1), 88), 0.5)
    scene: dict[str, Any] = {
        f"{axis}axis": {"visible": False, "range": [low[n], high[n]]}
        for n, axis in enumerate("xyz")
    }
    scene["aspectratio"] = dict(zip("xyz", (high - low) / scale, strict=True))
    scene["camera"] = {"eye": {"x": -1.9, "y": -0.9, "z": 1.5}, "up": {"x": 0, "y": 0, "z": 1}}
    scene["dragmode"] = "turntable"
    # plotly paints the pressed button white, whatever the theme.
    menu = {"type": "buttons", "direction": "right", "x": 0, "y": 1, "xanchor": "left"}
    menu |= {"buttons": buttons, "bgcolor": "#8b949e", "font": {"color": BACKGROUND, "size": 14}}
    figure.update_layout(_THEME, scene=scene, updatemenus=[menu], uirevision=1, hovermode=False)
    return _html(figure, "view", height=640, margin=0, library=True)


def gaps_html(rows: Sequence[Row]) -> str:
    """What share of the input lies within each distance of a kept point."""
    figure = go.Figure()
    for row, colour in zip(rows, _LINE_COLOURS, strict=True):
        line = {"color": colour, "width": 3 if row.method == OURS else 2}
        figure.add_scatter(
            x=row.gaps_m, y=GAP_PERCENTILES, name=row.method, mode="lines", line=line
        )
    widest_m = max(np.median([row.gaps_m[-1] for row in rows]) * 1.5, 1e-3)
    figure.update_layout(
        _THEME,
        xaxis={"title": "Distance to the nearest kept point, m", "range": [0, widest_m]},
        yaxis={"title": "Input points within it, %", "range": [0, 104]},
        legend={"x": 1, "y": 0.05, "xanchor": "right", "yanchor": "bottom"},
    )
    return _html(figure, "gaps", height=380, margin=50, library=False)


def _html(figure: go.Figure, name: str, height: int, margin: int, library: bool) -> str:
    margins = {"l": margin, "b": margin, "r": 0, "t": 0}
    figure.update_layout(height=height, margin=margins, font_color=TEXT)
    config = {"displayModeBar": False, "responsive": True}
    return figure.to_html(config, include_plotlyjs=library, full_html=False, div_id=name)
