"""The list of every UDF."""

from knnsql.udfs import itemsets, learning, nearest, whitening

UDFS = [*itemsets.UDFS, *learning.UDFS, *nearest.UDFS, *whitening.UDFS]
