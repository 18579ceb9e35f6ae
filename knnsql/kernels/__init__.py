"""Arrays in, arrays out. The only code that uses Numba; it never imports DuckDB."""
