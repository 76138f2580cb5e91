"""Write a generated click log of the example shop's products to standard output.

Run from the repository's root: python examples/make_clicks.py > clicks.csv
"""

import csv
import random
import sys
from datetime import datetime, timedelta

from make_shop import AISLES, FIRST_NAMES

START, DAYS, VISITS = datetime(2026, 5, 1), 56, 4000
AISLE_SIZE = 8
NAMES = [name for _, names in AISLES.values() for name in names.split(", ")]


def browse(rng, aisle):
    """A visit's (kind, product). People mostly go on to a neighbour on the shelf."""
    place, cart = rng.randrange(AISLE_SIZE), {}
    for _ in range(1 + int(rng.expovariate(1 / 3))):
        product = aisle * AISLE_SIZE + place
        yield "view", product
        if rng.random() < 0.3:
            cart[product] = True
            yield "add_to_cart", product
        place = (place + rng.choice([1, 1, 1, 2, 3, -1])) % AISLE_SIZE
        if rng.random() < 0.1:
            aisle = rng.randrange(len(AISLES))
    if rng.random() < 0.6:
        yield from (("purchase", product) for product in cart)


def main():
    rng, rows = random.Random(7), []
    favourite = {
        name + str(k): rng.randrange(len(AISLES)) for name in FIRST_NAMES.split() for k in range(9)
    }
    for visit in range(VISITS):
        user = rng.choice(list(favourite)) if rng.random() < 0.2 else ""
        aisle = favourite[user] if user and rng.random() < 0.6 else rng.randrange(len(AISLES))
        moment, last_kind = START + timedelta(seconds=rng.randrange(DAYS * 86_400)), None
        for step, (kind, product) in enumerate(browse(rng, aisle)):
            if not kind == last_kind == "purchase":  # an order's lines share one instant
                moment += timedelta(seconds=rng.randint(5, 120))
            logged_in, last_kind = user if step else "", kind
            rows.append((moment, f"s{visit}", logged_in, kind, f"P{101 + product}", NAMES[product]))
    header = ["timestamp", "session_id", "user_id", "event_type", "product_id", "product_name"]
    csv.writer(sys.stdout, lineterminator="\n").writerows([header, *sorted(rows)])


if __name__ == "__main__":
    main()
