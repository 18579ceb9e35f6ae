"""The Python functions that the macros in ``sql/compiled/`` call: Arrow in, kernels, Arrow out."""
