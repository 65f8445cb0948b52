"""Kernels in numba. They release the GIL, so that tasks run them on all cores."""
