"""Write the synthetic order lines in this folder. No row describes a real shop or customer."""

import csv
from datetime import date, timedelta
from pathlib import Path

import numpy as np

SEED = 11
FIRST_DAY = date(2025, 1, 1)

# Why people come, how often, and the chance that each product is then bought.
ERRANDS = [
    (0.20, {"milk": 0.75, "bread": 0.6, "eggs": 0.5, "butter": 0.35, "bananas": 0.3}),
    (0.12, {"coffee": 0.7, "coffee filters": 0.3, "milk": 0.45, "sugar": 0.25, "biscuits": 0.25}),
    (0.12, {"spaghetti": 0.8, "tomato sauce": 0.7, "parmesan": 0.45, "minced beef": 0.4, "red wine": 0.2}),
    (0.10, {"lettuce": 0.7, "tomatoes": 0.75, "cucumber": 0.55, "feta": 0.3, "olive oil": 0.15}),
    (0.10, {"oats": 0.6, "yogurt": 0.7, "bananas": 0.55, "honey": 0.25, "blueberries": 0.35}),
    (0.09, {"beer": 0.7, "crisps": 0.65, "cola": 0.4, "peanuts": 0.3, "frozen pizza": 0.35}),
    (0.07, {"rice": 0.8, "black beans": 0.6, "onions": 0.5, "garlic": 0.45, "chicken": 0.4}),
    (0.06, {"flour": 0.8, "sugar": 0.65, "eggs": 0.7, "butter": 0.6, "baking powder": 0.35}),
    (0.05, {"tortillas": 0.85, "salsa": 0.65, "avocados": 0.55, "minced beef": 0.5, "limes": 0.35}),
    (0.05, {"washing powder": 0.55, "toilet paper": 0.65, "dish soap": 0.45, "sponges": 0.3}),
    (0.04, {"nappies": 0.85, "baby wipes": 0.7, "baby food": 0.45}),
]
# Bought on a whim, the first more often than the last.
WHIMS = [
    "milk", "bread", "apples", "chocolate", "water", "cheddar", "potatoes", "orange juice", "ham", "tea",
    "carrots", "ice cream", "salmon", "toothpaste", "flowers", "batteries",
]  # fmt: skip


def order(rng: np.random.Generator) -> list[str]:
    """The products of one order, as scanned: now and then one comes twice."""
    shares = np.array([share for share, _ in ERRANDS])
    errands = rng.choice(len(ERRANDS), 1 + rng.binomial(2, 0.2), replace=False, p=shares / shares.sum())
    products = [name for errand in errands for name, chance in ERRANDS[errand][1].items() if rng.random() < chance]
    appeal = 1 / np.arange(2, len(WHIMS) + 2)
    products += rng.choice(WHIMS, max(rng.poisson(1.0), int(not products)), p=appeal / appeal.sum()).tolist()
    return rng.permutation(products).tolist()


def write(name: str, rng: np.random.Generator, first_id: int, days: np.ndarray) -> None:
    with Path(__file__).with_name(name).open("w", newline="", encoding="utf-8") as file:
        lines = csv.writer(file, lineterminator="\n")
        lines.writerow(["order_id", "ordered_on", "product", "quantity"])
        for order_id, day in enumerate(days.tolist(), first_id):
            for product in order(rng):
                lines.writerow([order_id, FIRST_DAY + timedelta(day), product, rng.geometric(0.7)])


if __name__ == "__main__":
    generator = np.random.default_rng(SEED)
    write("orders.csv", generator, 50001, np.sort(generator.integers(0, 90, 1500)))
    write("new_orders.csv", generator, 51501, np.full(8, 90))
