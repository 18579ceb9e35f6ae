"""The exact search.

A float32 or 8-bit *sketch* of the rows is searched first, by a tree or a tiled scan. Its error is bounded,
so the *shortlist* it leaves holds every row that can be a voter, and only those are measured in DOUBLE.

    index -> shard -> points, crowds                          the exact rows
                   -> sieve -> sketch, quantised, tree or cells, panels -> walk or scan -> shortlist
                   -> voters -> ties -> pooling, entries      exact distances, ties and shares
"""
