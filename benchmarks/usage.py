"""Peak memory in one unit, whichever the system reports it in."""

import resource
import sys


def peak_megabytes(usage: resource.struct_rusage | None = None) -> float:
    """Of this process, or of the one that `usage` describes."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
