"""The exact search.

A float32 or 8-bit *sketch* of the rows is searched first, by a tree or a tiled scan. Its error is bounded,
so the *shortlist* it leaves holds every row that can be a voter, and only those are measured in DOUBLE.

    space -> points -> crowds -> sketch -> tree, boxes -> walk or scan -> shortlist -> voters
"""
