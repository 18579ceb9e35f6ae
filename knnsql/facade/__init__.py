"""The Python interface. It writes calls to the macros and holds no formulas."""
