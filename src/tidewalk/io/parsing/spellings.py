"""Match ids that differ only in their kind of space, as names pasted from a web page do."""

import polars as pl

_ODD_SPACE = r"[\p{Zs}&&[^ ]]"


def alike_but_for_spaces(ids: pl.Series, known: pl.Series) -> dict[str, str]:
    """The spelling to use for each of ``ids`` that has a twin: a ``known`` one, or else the plainest.

    An id with no twin stays as it is written, so that lists still join to the shop's own tables.

    >>> alike_but_for_spaces(pl.Series(["a\\xa0b", "a b", "c\\xa0d"]), pl.Series(["e"]))
    {'a\\xa0b': 'a b'}
    """
    if not (ids.str.contains(_ODD_SPACE).any() or known.str.contains(_ODD_SPACE).any()):
        return {}
    both = pl.concat(
        pl.DataFrame({"id": text}).with_columns(is_new=text is ids) for text in (known, ids)
    )
    id_, plain = pl.col("id"), pl.col("id").str.replace_all(_ODD_SPACE, " ")
    twins = (
        both.filter(id_.str.contains(r"\p{Zs}"))
        .sort("is_new", "id")
        .with_columns(spelling=id_.first().over(plain))
        .filter(id_ != pl.col("spelling"), ~id_.is_in(known.implode()))
    )
    return dict(twins.select("id", "spelling").rows())
