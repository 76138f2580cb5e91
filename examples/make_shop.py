"""Write the example shop's files. Every customer and order in them is generated.

Run from the repository's root: python examples/make_shop.py
"""

import csv
import math
import random
from datetime import datetime, timedelta
from pathlib import Path

# Each aisle has the day of the year on which it sells best (or none), and its products.
AISLES = {
    "coffee": (None, "Espresso beans, Filter coffee, Decaf beans, Moka pot, "
                     "Hand grinder, Milk frother, Espresso cups, Paper filters"),
    "tea": (20, "Green tea, Earl Grey tea, Chai tea, Mint tea, "
                "Glass teapot, Tea strainer, Wildflower honey, Tea tin"),
    "baking": (330, "Bread flour, Sourdough starter, Proofing basket, Rolling pin, "
                    "Cake tin, Vanilla pods, Cookie cutters, Dough scraper"),
    "garden": (110, "Tomato seeds, Basil seeds, Sunflower seeds, Hand trowel, "
                    "Watering can, Garden gloves, Clay pots, Pruning shears"),
    "picnic": (195, "Picnic blanket, Cool box, Lemonade jug, Sun hat, "
                    "Barbecue tongs, Charcoal, Ice lolly moulds, Beach towel"),
    "hiking": (250, "Trail map, Wool socks, Steel flask, Head torch, "
                    "Rain jacket, Day pack, Trail mix, Walking poles"),
    "crafts": (None, "Sketchbook, Watercolour set, Brush pens, Merino yarn, "
                     "Knitting needles, Linen thread, Craft knife, Washi tape"),
    "winter": (350, "Fairy lights, Mulling spices, Hot chocolate, Wool blanket, "
                    "Beeswax candles, Gift wrap, Advent calendar, Jigsaw puzzle"),
}  # fmt: skip
FIRST_NAMES = (
    "ada ben cleo dev eli fay gus hana ivo jun kai lena milo nia omar pia raj sol tess uma"
)
START, DAYS = datetime(2025, 1, 1), 540


def season(peak, day):
    return 1 if peak is None else math.exp(1.8 * math.cos(2 * math.pi * (day - peak) / 365)) / 2


def main():
    rng = random.Random(7)
    products = {aisle: names.split(", ") for aisle, (_, names) in AISLES.items()}
    code = {name: f"P{101 + k}" for k, name in enumerate(n for ns in products.values() for n in ns)}
    orders = []
    for customer in [
        name + suffix for suffix in ["", *map(str, range(2, 16))] for name in FIRST_NAMES.split()
    ]:
        taste = {aisle: rng.gammavariate(0.3, 1) + 0.01 for aisle in AISLES}
        day = rng.uniform(0, 0.6 * DAYS)
        while day < DAYS:
            if rng.random() < 0.1:  # a new hobby
                taste[rng.choice(list(AISLES))] += 1
            weights = [taste[aisle] * season(peak, day) for aisle, (peak, _) in AISLES.items()]
            names = products[rng.choices(list(AISLES), weights)[0]]
            basket = rng.choices(
                names, [1 / (2 + k) for k in range(len(names))], k=rng.randint(1, 3)
            )
            moment = START + timedelta(days=int(day), minutes=rng.randrange(8 * 60, 22 * 60))
            orders.append((moment, customer, sorted(set(basket))))
            day += rng.expovariate(1 / 55)
    lines = [
        (5001 + number, f"{moment:%Y-%m-%d %H:%M}", customer, code[name], name, aisle)
        for number, (moment, customer, basket) in enumerate(sorted(orders))
        for name in basket
        for aisle in products
        if name in products[aisle]
    ]
    with Path(__file__).with_name("shop.csv").open("w", newline="") as file:
        header = ["order_id", "order_date", "customer", "product_id", "product_name", "category"]
        csv.writer(file, lineterminator="\n").writerows([header, *lines])
    write_products(code, products, rng)


def write_products(code, products, rng):
    """The last two have not been on sale yet."""
    rows = [(code[name], name, aisle) for aisle, names in products.items() for name in names]
    rows += [("P201", "Cold brew coffee kit", "coffee"), ("P202", "Jasmine tea", "tea")]
    with Path(__file__).with_name("products.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["product_id", "product_name", "category", "price", "margin", "stock"])
        for row in rows:
            price, margin = f"{rng.randrange(3, 40) - 0.01:.2f}", round(rng.uniform(0.1, 0.6), 2)
            writer.writerow(
                [*row, price, margin, 0 if rng.random() < 0.15 else rng.randrange(1, 200)]
            )


if __name__ == "__main__":
    main()
