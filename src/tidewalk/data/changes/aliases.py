"""The other names of a log's users and items, such as e-mails, by which later rows are matched."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded, Ids
from tidewalk.runtime.jit import Array, kernel

_SCHEMA = {"role": pl.String, "key": pl.UInt64, "id": pl.String, "is_own": pl.Boolean}


@dataclass(frozen=True, eq=False)
class Aliases:
    """A map from hashed names, such as e-mails and devices, to user and item ids.

    ``table`` has the role and the id for each name's `alias_keys`, never the name itself.
    ``is_own`` marks a name that serves as the id, for want of a better one.
    """

    table: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_SCHEMA))

    def __bool__(self) -> bool:
        return not self.table.is_empty()

    def of(self, role: str) -> pl.DataFrame:
        return self.table.filter(pl.col("role") == role)

    def among(self, columns: dict[str, Coded]) -> "Aliases":
        """Keep only the aliases of these columns' ids, so that an erased user leaves no trace."""
        if not self:
            return self
        parts = [(self.of(role), columns[role].ids) for role in ("user", "item")]
        return Aliases(pl.concat(own.filter(ids.codes(own["id"]) >= 0) for own, ids in parts))

    def ids_for(self, name: str, users: Ids) -> list[str]:
        """The name itself, then the user whose e-mail or device it is.

        One user's id is never taken as another's alias.
        """
        if not self or ("@" not in name and users.codes([name])[0] >= 0):
            return [name]
        keys = pl.Series(keys_of_name(name), dtype=pl.UInt64)
        owners = self.table.filter(pl.col("key").is_in(keys.implode()), role="user")["id"]
        return list(dict.fromkeys([name, *owners]))

    def same_people(self, names: Iterable[str], users: Ids) -> list[str]:
        """All ids of the named people: their `ids_for`, and any ``users`` that are their e-mails.

        Letter case does not matter in an e-mail.
        """
        ids = [one for name in names for one in self.ids_for(name, users)]
        keys = [key for one in ids if "@" in one for key in keys_of_name(one)]
        if self and ids:
            keys += self.of("user").filter(pl.col("id").is_in(ids))["key"].to_list()
        if keys:
            emails = users.text.filter(users.text.str.contains("@", literal=True))
            theirs = pl.Series(keys, dtype=pl.UInt64).implode()
            ids.extend(emails.filter(alias_keys(emails.str.to_lowercase()).is_in(theirs)))
        return list(dict.fromkeys(ids))

    def followed_by(self, later: "Aliases") -> "Aliases":
        """Merge in later aliases, which win where both have a name."""
        if not later:
            return self
        parts = [
            self.of(role).with_columns(pl.col("id").replace(self.renames(later, role)))
            for role in ("user", "item")
        ]
        both = pl.concat([*parts, later.table])
        return Aliases(both.unique(["role", "key"], keep="last", maintain_order=True))

    def brought_up_to(self, later: "Aliases", columns: dict[str, Coded]) -> dict[str, Coded]:
        """Rename the guests in these columns to the ids that ``later`` gives them."""
        return self._renamed(later, columns, backwards=False)

    def taken_back(self, later: "Aliases", columns: dict[str, Coded]) -> dict[str, Coded]:
        """Undo `brought_up_to`: give guests in later columns the names that they have here."""
        return self._renamed(later, columns, backwards=True)

    def _renamed(
        self, later: "Aliases", columns: dict[str, Coded], backwards: bool
    ) -> dict[str, Coded]:
        columns = dict(columns)
        for role in ("user", "item") if self and later else ():
            if renames := self.renames(later, role):
                pairs = {new: old for old, new in renames.items()} if backwards else renames
                column = columns[role]
                columns[role] = Coded.from_labels(column.codes, column.ids.text.replace(pairs))
        return columns

    def renames(self, later: "Aliases", role: str) -> dict[str, str]:
        """Map old ids to new, for guests who have an id by now, or items that have a code."""
        changed = self.of(role).filter("is_own").join(later.of(role), "key")
        return dict(
            changed.filter(pl.col("id") != pl.col("id_right")).select("id", "id_right").rows()
        )


def keys_of_name(name: str) -> list[int]:
    """The hashes to look a name up by.

    A number gets none, as it may be a device's and also another person's id.
    """
    spellings = {name, name.lower()} if "@" in name else {name}
    return [] if name.isdigit() else alias_keys(pl.Series(sorted(spellings))).to_list()


def alias_keys(text: pl.Series) -> pl.Series:
    """Hash each text to 64 bits with FNV-1a.

    Polars' own hashes may change from one version to the next, and these are saved.
    """
    data = np.frombuffer(bytearray(text.str.join("").item().encode()), np.uint8)
    return pl.Series("key", _fnv(data, text.str.len_bytes().to_numpy().astype(np.int64)))


@kernel
def _fnv(data: Array, lengths: Array) -> Array:
    hashes, start = np.full(len(lengths), np.uint64(0xCBF29CE484222325), np.uint64), 0
    for row in range(len(lengths)):
        for position in range(start, start + lengths[row]):
            hashes[row] = (hashes[row] ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        start += lengths[row]
    return hashes
