"""Figures, as a Markdown table and as a chart."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure
from tabulate import tabulate
from tqdm import tqdm

from .methods import Select, whole_scan
from .run import Run

Row = dict[str, float]
Table = dict[str, Row]
WHOLE = "Whole scan"


def typical(counts: Sequence[int] | np.ndarray) -> float:
    """A geometric mean: more on a near car gains little, and starving a far one costs much."""
    return float(np.expm1(np.log1p(counts).mean())) if len(counts) else np.nan


def percent(flags: Sequence[float] | np.ndarray) -> float:
    return 100 * float(np.mean(flags)) if len(flags) else np.nan


def each(selectors: dict[str, Select], measure: Callable[[Select], Row]) -> Table:
    """A row for each method, with a progress bar on a terminal."""
    return {name: measure(selectors[name]) for name in tqdm(selectors, disable=None, leave=False)}


def _cell(value: float) -> str:
    if np.isnan(value):
        return ""
    decimals = 0 if value >= 100 or value == 0 else 1 if value >= 3 else 2
    return f"{value:,.{decimals}f}"


def markdown(table: Table) -> str:
    """Columns that the scans give no figure for are left out."""
    columns = {name: 0 for row in table.values() for name in row if not np.isnan(row[name])}
    rows = [
        [name, *(_cell(row.get(key, np.nan)) for key in columns)] for name, row in table.items()
    ]
    return tabulate(rows, ["", *columns], "github", disable_numparse=True)


def against_budget(
    run: Run,
    title: str,
    usual_budgets: Sequence[int],
    usual_methods: Sequence[str],
    measure: Callable[[Select, int], float],
) -> Table:
    """The measure of each method at each K, and of whole scans. Saves the chart if asked to."""
    budgets = run.points or usual_budgets
    columns = [f"K = {budgets[0]:,}", *(f"{budget:,}" for budget in budgets[1:])]
    table = each(
        run.selectors(usual_methods),
        lambda select: {name: measure(select, k) for name, k in zip(columns, budgets, strict=True)},
    )
    whole = measure(whole_scan, budgets[-1])
    if run.picture:
        _chart(title, budgets, table, whole).savefig(run.picture, dpi=110)
    return table | {WHOLE: {columns[-1]: whole}}


def _chart(title: str, budgets: Sequence[int], table: Table, whole: float) -> Figure:
    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    for number, (name, row) in enumerate(table.items()):
        axes.plot(budgets, list(row.values()), "o-", label=name, linewidth=1.3 if number else 3)
    axes.axhline(whole, color="grey", linestyle=":", label=WHOLE)
    axes.set(xscale="log", xlabel="Points kept, K", ylabel=title, ylim=(0, None))
    axes.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
    axes.minorticks_off()
    axes.legend()
    return figure
