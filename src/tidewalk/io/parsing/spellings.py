"""Match ids that differ only in their kind of space, as pasted names do, or in an e-mail's letter case."""

import polars as pl

_ODD_SPACE = r"[\p{Zs}&&[^ ]]"
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"


def respellings(ids: pl.Series, known: pl.Series) -> dict[str, str]:
    """The spelling to use for each of ``ids`` that has a twin: a ``known`` one, or else the plainest.

    An id with no twin stays as it is written, so that lists still join to the shop's own tables.

    >>> respellings(pl.Series(["a\\xa0b", "a b", "c\\xa0d"]), pl.Series(["e"]))
    {'a\\xa0b': 'a b'}
    >>> respellings(pl.Series(["Al@x.org", "al@x.org", "bo@x.org", "Cy", "cy"]), pl.Series(["Bo@x.org"]))
    {'bo@x.org': 'Bo@x.org', 'Al@x.org': 'al@x.org'}
    """
    odd = rf"{_ODD_SPACE}|[A-Z].*@|@.*[A-Z]"
    if not (ids.str.contains(odd).any() or known.str.contains(odd).any()):
        return {}
    both = pl.concat(
        pl.DataFrame({"id": text}).with_columns(is_new=text is ids) for text in (known, ids)
    )
    id_ = pl.col("id")
    spaced = id_.str.replace_all(_ODD_SPACE, " ")
    plain = pl.when(id_.str.contains(_EMAIL)).then(id_.str.to_lowercase()).otherwise(spaced)
    twins = (
        both.filter(id_.str.contains(r"[\p{Zs}@]"))
        .sort("is_new", id_ != plain, "id")
        .with_columns(spelling=id_.first().over(plain))
        .filter(id_ != pl.col("spelling"), ~id_.is_in(known.implode()))
    )
    return dict(twins.select("id", "spelling").rows())
