"""One small shop's orders, and ways to write them out."""

import csv
import io
import json
import random
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple


class Line(NamedTuple):
    row: int
    order: int
    number: int
    person: int
    item: int
    time: datetime
    is_undone: bool

    @property
    def is_guest(self):
        return self.person % 3 == 0

    @property
    def email(self):
        return f"p{self.person}@example.com"

    @property
    def name(self):
        return f"Thing {self.item}"

    @property
    def iso(self):
        return f"{self.time:%Y-%m-%dT%H:%M:%SZ}"

    @property
    def plain(self):
        return f"{self.time:%Y-%m-%d %H:%M:%S}"

    @property
    def unix(self):
        return int(self.time.timestamp())

    def first(self, value):
        return value if self.number == 1 else ""

    def either(self, done, undone):
        return undone if self.is_undone else done


def _lines():
    draw, lines = random.Random(0), []
    for order in range(60):
        time = datetime(2024, 1, 10, 9, tzinfo=UTC) + timedelta(hours=31 * order, minutes=order)
        is_undone = order % 7 == 3
        items = draw.sample(range(90, 94) if is_undone else range(1, 13), draw.randint(1, 3))
        for number, item in enumerate(items, 1):
            lines.append(
                Line(len(lines), 1001 + order, number, 1 + order % 15, item, time, is_undone)
            )
    return lines


LINES = _lines()


def table(row_of, sep=",", top="", end=""):
    def text(lines):
        rows, out = [row_of(line) for line in lines], io.StringIO()
        writer = csv.DictWriter(out, list(rows[0]), delimiter=sep)
        writer.writeheader()
        writer.writerows(rows)
        return top + out.getvalue() + end

    return text


def records(record_of):
    return lambda lines: "\n".join(json.dumps(record_of(line)) for line in lines)


def orders(record_of, wrap=None):
    def text(lines):
        groups = [list(group) for _, group in groupby(lines, lambda line: line.order)]
        every = [record_of(group[0], group) for group in groups]
        return json.dumps(wrap(every), indent=1) if wrap else "\n".join(map(json.dumps, every))

    return text
