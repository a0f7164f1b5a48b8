"""Settings for a process that is ours alone: the command or a worker, never a caller's own."""

import gc
import os
import sys
from contextlib import suppress


def tune_process() -> None:
    """Call it before numpy and pyarrow are imported."""
    _keep_freed_memory()
    # Nothing here multiplies dense matrices, and starting BLAS's threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make some 100,000 objects that all stay alive. Searching them for garbage is wasted.
    gc.set_threshold(200_000)


def _keep_freed_memory() -> None:
    """Have glibc reuse large freed blocks. Fresh ones cost a large run a tenth of its time.

    All threads, and Arrow too, share one heap, so that each can reuse what the others free.
    """
    if sys.platform == "linux":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            trim_threshold, most_mappings, most_heaps = -1, -4, -8
            set_option = ctypes.CDLL(None).mallopt
            set_option(trim_threshold, 2**31 - 1)
            set_option(most_mappings, 0)
            set_option(most_heaps, 1)
