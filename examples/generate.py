"""Write the synthetic customer and house tables in this folder. No row describes a real person or place."""

from pathlib import Path

import numpy as np
import pandas as pd

SEED = 7
TODAY = pd.Timestamp("2025-06-30")


def with_gaps(rng: np.random.Generator, values: pd.Series, share: float) -> pd.Series:
    """Blank a random share of the values."""
    return values.convert_dtypes().mask(rng.random(len(values)) < share)


def customers(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Subscribers. Region, age, newsletter, app version and paperless billing have no bearing on churn."""
    contract = rng.choice(["monthly", "one year", "two years"], count, p=[0.55, 0.25, 0.2])
    plan = rng.choice(["basic", "standard", "premium"], count, p=[0.35, 0.4, 0.25])
    payment = rng.choice(["card", "bank transfer", "invoice"], count, p=[0.5, 0.3, 0.2])
    days = (rng.gamma(1.6, 380, count) * np.where(contract == "monthly", 0.8, 1.4) + 20).clip(max=3000)
    fee = pd.Series(plan).map({"basic": 24.0, "standard": 46.0, "premium": 78.0}) + rng.normal(0, 6, count)
    usage = rng.lognormal(3.0, 0.9, count)
    trouble = rng.gamma(1.2, 1.2, count)
    calls = rng.poisson(trouble)
    satisfaction = (8.3 - 0.9 * trouble + rng.normal(0, 1.3, count)).round().clip(1, 10)
    risk = (
        -3.9
        + 2.6 * (contract == "monthly")
        + 2.4 * (days < 270)
        + 1.0 * (payment == "invoice")
        + 0.55 * calls
        - 0.75 * (satisfaction - 7)
        + 1.7 * np.log(fee / usage / 2.2)
    )
    return pd.DataFrame(
        {
            "id": 10001 + np.sort(rng.choice(4 * count, count, replace=False)),
            "signup_date": (TODAY - pd.to_timedelta(days.round(), unit="D")).date,
            "region": rng.choice(["north", "south", "east", "west", "central"], count),
            "age": with_gaps(rng, pd.Series(rng.normal(44, 14, count).clip(18, 88).round()), 0.06),
            "plan": plan,
            "contract": contract,
            "payment": with_gaps(rng, pd.Series(payment), 0.02),
            "monthly_fee": fee.round(2),
            "usage_gb": with_gaps(rng, pd.Series(usage.round(1)), 0.03),
            "support_calls": calls,
            "satisfaction": with_gaps(rng, pd.Series(satisfaction), 0.1),
            "newsletter": rng.choice(["true", "false"], count),
            "paperless": rng.choice(["true", "false"], count, p=[0.7, 0.3]),
            "app_version": rng.choice(["v4", "v5", "v6"], count, p=[0.15, 0.35, 0.5]),
            "churned": np.where(rng.logistic(size=count) < risk, "true", "false"),
        }
    )


def houses(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Sales in five districts. The door colour has no bearing on the price."""
    rates = {"Old Town": 5200, "Riverside": 4300, "Hillcrest": 3600, "Eastfield": 2700, "Mill Quarter": 2200}
    district = rng.choice(list(rates), count, p=[0.14, 0.18, 0.22, 0.28, 0.18])
    kind = rng.choice(["flat", "terraced", "detached"], count, p=[0.4, 0.35, 0.25])
    area = pd.Series(kind).map({"flat": 62, "terraced": 98, "detached": 150}) * rng.lognormal(0, 0.22, count)
    year = (2024 - rng.gamma(2, np.where(district == "Old Town", 40, 18))).clip(min=1850).round()
    condition = rng.choice(["poor", "fair", "good", "renovated"], count, p=[0.08, 0.27, 0.45, 0.2])
    garage = rng.random(count) < np.where(kind == "detached", 0.85, 0.25)
    station = rng.gamma(2.2, 0.6, count)
    days = rng.integers(0, 730, count)
    price = (
        pd.Series(district).map(rates)
        * pd.Series(condition).map({"poor": 0.8, "fair": 0.92, "good": 1.0, "renovated": 1.12})
        * 100
        * (area / 100) ** 0.9
        * np.exp(0.05 * garage - 0.05 * station + 0.0008 * (year - 1985) - 0.0001 * days)
        * rng.lognormal(0, 0.05, count)
    )
    return pd.DataFrame(
        {
            "id": np.arange(1, count + 1),
            "sold_on": (TODAY - pd.to_timedelta(days, unit="D")).date,
            "district": district,
            "kind": kind,
            "area_m2": area.round(1),
            "bedrooms": (area / 33 + rng.normal(0, 0.5, count)).round().clip(1, 7).astype(int),
            "year_built": with_gaps(rng, pd.Series(year), 0.05),
            "condition": with_gaps(rng, pd.Series(condition), 0.04),
            "garage": np.where(garage, "true", "false"),
            "station_km": station.round(2),
            "door_colour": rng.choice(["black", "blue", "green", "red", "white"], count),
            "price": price.round(-2),
        }
    )


def main() -> None:
    rng = np.random.default_rng(SEED)
    people, sales = customers(rng, 2200), houses(rng, 820)
    tables = {
        "customers": people[:2000],
        "new_customers": people[2000:].drop(columns="churned"),
        "houses": sales[:800],
        "new_houses": sales[800:].drop(columns="price").assign(sold_on=TODAY.date()),
    }
    for name, table in tables.items():
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
