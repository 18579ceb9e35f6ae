"""Find and count frequent itemsets.

``miner`` and ``counter`` are the entry points. The loops they run (``projection``, ``bitsets``, ``tree``,
``search`` and ``matching``) are plain Python that ``compiled`` hands to Numba, so that a small job can run
the very same loops interpreted and never import it.
"""
