"""The flow on an NVIDIA GPU: CUDA loops around the geometry's own per-element functions.

Threads meet only in integer atomics and in maxima, and ties are broken by position or row, so no
result depends on the order in which they run.
"""
