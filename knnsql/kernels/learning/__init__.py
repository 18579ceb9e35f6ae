"""Learn a distance from a bounded sample of labelled rows.

Everything here is NumPy, so tuning compiles nothing. Products go through ``einsum`` rather than BLAS,
whose sums can depend on its thread count.
"""
