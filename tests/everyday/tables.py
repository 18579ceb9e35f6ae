"""Seeded tables for the tests in this folder."""

import numpy as np
import pandas as pd

FEATURES = ["age", "income", "visits", "plan", "region"]


def people(rows, seed=0, missing=0.1):
    """Mixed features with gaps, a class `left` and an amount `spend`. Ids are in no order."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 30, rows).astype(float),
            "income": rng.lognormal(3, 1, rows).round(2),
            "visits": rng.integers(0, 4, rows).astype(float),
            "plan": rng.choice(["basic", "plus", "top"], rows),
            "region": rng.choice(["north", "south"], rows),
        }
    )
    left = np.where((frame.plan == "basic") ^ (rng.random(rows) < 0.2), "yes", "no")
    spend = frame.age * 3 + rng.normal(0, 2, rows)
    frame = frame.mask(rng.random(frame.shape) < missing)
    return frame.assign(id=rng.permutation(rows) + 100, left=left, spend=spend)


def store(con, **frames):
    for name, frame in frames.items():
        con.from_df(frame).create(name)
