"""Which leaves `denoise` removes: the lone ones and, in bad weather, the haze around them.

Lone cells only lose their weight, so they are judged cheaply and with care. Dense snow gives cells
of several returns, and telling those from a wire takes a look at the cells around.
"""

from .blocks import FRACTION
from .columns import BLOCK, COLUMN, FLAGS, SUNKEN, Columns
from .grid import Grid
from .jit import element, int64, uint32
from .packing import OCTANTS, PLACES, beside
from .table import probe

ALL_OCTANTS = (1 << OCTANTS) - 1
BAD_WEATHER = FRACTION // 32
# In returns to a leaf, as tenths of the typical: haze has up to HAZY, and a surface over SOLID.
HAZY, SOLID = 5, 6
FEW_RETURNS, THIN_LEAVES = 2, 3  # in a cell
DENSE_ENOUGH = FRACTION * 5 // 2  # the typical from which a cell with FEW_RETURNS is suspect
RICH = FRACTION * 8  # and from which every single leaf is
CROWD = 7  # A wire has no more cells around it that are not thin.


@element
def _richer(grid: Grid, c: int, tenths: int, typical: int) -> bool:
    summary = grid.summary[c]
    return 10 * FRACTION * int64(summary["returns"]) > tenths * typical * int64(summary["leaves"])


@element
def _is_supported(grid: Grid, c: int, typical: int) -> bool:
    """Whether it touches a surface, or is thin and goes on into a thin cell in the open."""
    thin = crowd = 0
    for place in range(PLACES):
        for step in range(-1, 2):
            other = probe(grid.table, grid.keys, beside(grid.keys[c], place) + step)[1]
            if other and other != c:
                summary = grid.summary[other]
                firm = summary["lone"] == 0 and summary["returns"] > FEW_RETURNS
                if firm and _richer(grid, other, SOLID, typical):
                    return True
                is_thin = int64(firm and summary["leaves"] <= THIN_LEAVES)
                thin, crowd = thin + is_thin, crowd + 1 - is_thin
    return thin > 0 and crowd <= CROWD and grid.summary[c]["leaves"] <= THIN_LEAVES


@element
def noisy_octants(grid: Grid, columns: Columns, c: int) -> int:
    summary, cell = grid.summary[c], columns.cells[c]
    if summary["lone"]:
        return ALL_OCTANTS
    if cell[FLAGS] & SUNKEN:
        return 0  # A hole may show by a single return.
    facts = columns.facts[uint32(columns.heights[uint32(cell[COLUMN]), BLOCK])]
    typical, bad = int64(facts["typical"]), facts["weather"] > BAD_WEATHER
    few = summary["returns"] <= FEW_RETURNS and typical >= DENSE_ENOUGH
    if bad and (few or not _richer(grid, c, HAZY, typical)) and not _is_supported(grid, c, typical):
        return ALL_OCTANTS
    octants, every_single = 0, bad & (typical >= RICH)
    for octant in range(OCTANTS):
        stray = every_single | (grid.leaves[c, octant] > summary["top"])
        octants |= int64(stray & (grid.returns[c, octant] == 1)) << octant
    return octants
