"""The grid pyramid, its statistics, the sorter and the neighbour graph.

Each module holds small per-element functions (`@element`), which numba compiles for any target,
and the CPU loops around them (`@kernel`). Positions are integers, so results do not depend on the
order of the work.
"""
