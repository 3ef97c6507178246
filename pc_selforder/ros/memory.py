"""Giving memory back once a large budget has been taken back. Needs no ROS."""

import ctypes

_SHRUNK = 4  # times smaller: far more than scans vary by themselves


def has_shrunk(largest: int, now: int, worth_freeing: int) -> bool:
    return largest > max(worth_freeing, _SHRUNK * now)


def trim_heap() -> None:
    """glibc keeps freed blocks that lie below one in use, unless it is asked for them."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
