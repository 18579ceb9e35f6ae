-- Places among sorted values: the equal-frequency bins of knn_item_stats and of wide baskets, and bisection.
--
-- To bin a long table of (feature, number):
--   SELECT feature, _knn_bin_cuts(list(number), 5) AS cuts FROM long GROUP BY feature
-- and then, for each number, _knn_bin_label(_knn_bin(number, cuts), cuts).

-- The cuts, ascending: the sorted values in positions ceil(i * n / bins), equal cuts merged.
-- `numbers` is a list of any ordered type, in any order. NULLs are ignored; make NaN NULL first.
--   _knn_bin_cuts([5, 1, 1, 1, 9, 7], 3) = [1, 5]
CREATE OR REPLACE MACRO _knn_bin_cuts(numbers, bins) AS
    list_sort(list_distinct(list_select(
        list_sort(numbers, 'ASC', 'NULLS LAST'),
        -- Integer arithmetic, since i * n / bins in floating point can round past a whole number.
        [(_knn_i * list_count(numbers) + bins - 1) // bins FOR _knn_i IN range(1, bins)]
    )), 'ASC');

-- The bin of a number, from 1 to len(cuts) + 1. A number on a cut goes below it. NULL stays NULL.
--   _knn_bin(5, [1, 5]) = 2
CREATE OR REPLACE MACRO _knn_bin(number, cuts) AS
    CASE WHEN number IS NOT NULL
        THEN 1 + len(list_filter(cuts, lambda _knn_cut: _knn_cut < number))
    END;

-- A cut as people write it: 3 and not 3.0. Dates and text pass through.
CREATE OR REPLACE MACRO _knn_bin_edge(cut) AS
    regexp_replace(cut::VARCHAR, '\.0+$', '');

-- A bin's name, as an interval. `cuts` may also be the cuts as text, to show dates as dates.
--   bins 1, 2 and 3 of [1, 5] are '(-inf, 1]', '(1, 5]' and '(5, inf)'
CREATE OR REPLACE MACRO _knn_bin_label(bin, cuts) AS
    CASE WHEN bin IS NOT NULL
        THEN '(' || coalesce(_knn_bin_edge(cuts[bin - 1]), '-inf')
            || ', ' || coalesce(_knn_bin_edge(cuts[bin]) || ']', 'inf)')
    END;

-- How many of a `sorted` list are at most `x`, by bisection. The list has fewer than 2^25 entries.
CREATE OR REPLACE MACRO _knn_count_up_to(sorted, x) AS list_reduce(
    CASE
        WHEN len(sorted) < 16 THEN [8, 4, 2, 1]
        WHEN len(sorted) < 2048 THEN [1024, 512, 256, 128, 64, 32, 16, 8, 4, 2, 1]
        ELSE [1 << _knn_bit FOR _knn_bit IN range(24, -1, -1)]::INTEGER[]
    END,
    lambda _knn_below, _knn_step:
        _knn_below + _knn_step * coalesce(sorted[_knn_below + _knn_step] <= x, false)::INTEGER,
    0
);
