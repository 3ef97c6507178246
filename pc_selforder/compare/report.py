"""A study as one HTML page that needs no network. The template escapes all of the user's text."""

from __future__ import annotations

import platform
from collections.abc import Mapping
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from pc_selforder.compare import figures, measures
from pc_selforder.compare.study import Study

_PICTURES = 3
_USUAL_RATE_HZ = 10.0

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data: blob:;
  style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'">
<title>pc_selforder on {{ source }}</title>
<style>
  body { max-width: 1100px; margin: 2rem auto; padding: 0 1rem; background: #0d1117;
         color: #e6edf3; font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
  h2 { margin-top: 2.5rem; border-bottom: 1px solid #30363d }
  .scroll { overflow-x: auto }
  table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
  th, td { padding: .4rem .8rem; text-align: right; border-bottom: 1px solid #30363d;
           overflow-wrap: normal }
  th:first-child, td:first-child { text-align: left }
  .ours { color: #f2cc60 }
  #warning { padding: .6rem 1rem; border-left: 4px solid #f85149; background: #2d1618 }
  .note, figcaption { color: #9da7b3; font-size: 14px }
  .note code { white-space: nowrap }
  code { background: #21262d; padding: .1rem .3rem; border-radius: 4px }
  figure { margin: 1rem 0 } img { width: 100% }
</style>
</head>
<body>
<h1>{{ points_in | count }} points to {{ rows[0].points | count }}</h1>
<p>{{ scans }} scan{{ "s" if scans > 1 }} of <code id="source">{{ source }}</code>
{%- if frames %}, in the frame <code id="frame">{{ frames | join(", ") }}</code>{% endif %},
with the fields <code id="fields">{{ fields | join(" ") }}</code>.
Figures are medians over scans.</p>
{% if study.warning %}<p id="warning">{{ study.warning }}</p>{% endif %}
{% if study.filters %}
<p id="filters">Every method chooses from the {{ remaining | count }} points left by
<code>{{ study.filters | join("</code> and <code>" | safe) }}</code>, and gaps are measured from
those. Only pc_selforder's time includes that filtering.</p>
{% endif %}

<h2>At equal K</h2>
<div class="scroll"><table id="methods">
<tr><th>Method<th>Points<th>At obstacle height<th>Gap p50<th>Gap p99<th>Time
{% for row in rows %}
<tr{% if loop.first %} class="ours"{% endif %}><td>{{ row.method }}<td>{{ row.points | count }}
<td>{{ row.standing | count }}<td>{{ "%.3f" % row.gap_p50_m }} m<td>{{ "%.3f" % row.gap_p99_m }} m
<td>{{ "%.1f" % row.time_ms }} ms
{% endfor %}
</table></div>
<p class="note">A <b>gap</b> is the distance from an input point to the nearest kept one, at up to
{{ measures.PROBES | count }} points a scan. pc_selforder trades some of it for points on objects;
<code>--gain 1</code> turns that off. <b>Obstacle height</b> is {{ measures.STANDING_M[0] }} to
{{ measures.STANDING_M[1] }} m above the lowest point of a {{ measures.COLUMN_M }} m column: a rough
stand-in for labels, which counts walls too. The voxel grid is small_gicp's, tuned to K on each scan
({{ "%.2f" % study.equal_voxel_m }} m); the tuning is not timed. Farthest point is QuickFPS.
Times are the best of three runs (one for farthest point) on one core of this {{ machine }}
computer, with pc_selforder on {{ backend }}.</p>

<h2>Replacing a {{ "%g" % match.size_m }} m voxel grid</h2>
<p id="match">That grid leaves {{ match.counts | min | count }}
{%- if match.counts | max > match.counts | min %} to {{ match.counts | max | count }}{% endif %}
points, with a gap p99 of {{ "%.3f" % match.gap_m }} m. For gaps no wider, use
<code class="ours">{{ study.parameters(match.budget) }}</code>, or
<code>{{ study.parameters(match.budget_at_gain_one) }} gain:=1</code> with learning off.</p>
<p class="note">Pass your own size with <code>--voxel</code>.</p>

<h2>Bandwidth</h2>
<div class="scroll"><table id="bandwidth">
<tr><th><th>A scan<th>At {{ "%.3g" % rate_hz }} Hz{{ " (assumed)" if not rate_known }}<th>Saved
{% for name, size in sizes %}
<tr{% if not loop.first %} class="ours"{% endif %}><td>{{ name }}<td>{{ size | filesizeformat }}
<td>{{ "%.1f" % (8e-6 * size * rate_hz) }} Mbit/s
<td>{{ "%.1f" % (100 - 100 * size / sizes[0][1]) }}%
{% endfor %}
</table></div>

<h2>In 3D</h2>
<p class="note">{{ pictures[0][0] }}. Drag to turn, scroll to zoom, and switch with the buttons.
Coloured by height; at most {{ most_drawn | count }} points are drawn.</p>
{{ view | safe }}

<h2>Gaps</h2>
{{ gaps | safe }}

<h2>Side by side</h2>
{% for name, uri in pictures %}
<figure><figcaption>{{ name }}</figcaption>
<img src="{{ uri }}" alt="The points that each method keeps, coloured by height"></figure>
{% endfor %}
</body>
</html>
"""


def render(study: Study, source: str, backend: str) -> str:
    trials, scans = study.trials, [trial.scan for trial in study.trials]
    shown = sorted({step * len(trials) // _PICTURES for step in range(_PICTURES)})
    sizes = [
        ("Input", np.median([scan.points.nbytes for scan in scans])),
        ("Reduced", np.median([trial.budget * trial.scan.points.itemsize for trial in trials])),
    ]
    values: Mapping[str, Any] = {
        "source": source,
        "scans": len(scans),
        "points_in": np.median([len(scan.points) for scan in scans]),
        "remaining": np.median([len(trial.xyz) for trial in trials]),
        "frames": sorted({scan.frame for scan in scans} - {""}),
        "fields": scans[0].points.dtype.names,
        "sizes": sizes,
        "rate_hz": scans[0].rate_hz or _USUAL_RATE_HZ,
        "rate_known": bool(scans[0].rate_hz),
        "machine": platform.machine(),
        "backend": backend,
        "view": figures.view_html(trials[0].xyz, study.outcomes[0]),
        "gaps": figures.gaps_html(study.rows),
        "most_drawn": figures.MAX_DRAWN,
        "pictures": [
            (scans[n].name, figures.picture_uri(trials[n].xyz, study.outcomes[n])) for n in shown
        ],
    }
    templates = Environment(autoescape=True, undefined=StrictUndefined)
    templates.filters["count"] = "{:,.0f}".format
    page = templates.from_string(_PAGE)
    return page.render(values, study=study, rows=study.rows, match=study.match, measures=measures)
