"""Draw the pictures in this folder from the example data: python docs/images/draw.py"""

from pathlib import Path

import knnsql
from knnsql import plots

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"

db = knnsql.connect()
model = db.tune(EXAMPLES / "houses.csv", target="price", k=6)
pictures = {
    "explain": plots.explain(model.explain(EXAMPLES / "new_houses.csv")),
    "rules": plots.rules(db.rules(EXAMPLES / "orders.csv", basket="order_id", item="product")),
}
for name, ax in pictures.items():
    ax.figure.savefig(HERE / f"{name}.png", dpi=90)
