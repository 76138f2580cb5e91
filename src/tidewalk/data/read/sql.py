"""SQL expressions that can see only the row.

Polars opens the files that a subquery names while it is still parsing, so the text is checked
first. It is passed on with no comments or special quoting, so Polars sees the tokens checked here.
"""

import re
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import polars as pl

from tidewalk.errors import LimitError, SettingError, quoted

# Polars' time grows with the cube of a chain of operators, and can double with each nested call.
MOST_OPERATORS, DEEPEST = 300, 12
QUOTING = "Text and dates go in single quotes, and names with spaces in double quotes."

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^']|'')*+') | (?P<name>"(?:[^"]|"")*+"|`[^`"]*`) | (?P<word>[^\W\d]\w*)
    | (?P<number>[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?) | (?P<space>\s+|--[^\n]*|/\*.*?(?:\*/|$))
    | (?P<sign>[-+*/%<>=!|&^~:.,()\[\]]) | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_OPERATOR_WORDS = {"and", "or", "xor", "not", "is", "in", "like", "ilike", "between", "when"}
# The words that a bracket may follow: operators, types, and functions of one row's values.
_BEFORE_BRACKET = frozenset(
    re.findall(
        r"\w+",
        """and or not xor in between like ilike rlike regexp case when then else from for any all
        cast try_cast char varchar decimal numeric float coalesce greatest least if ifnull nullif
        abs cbrt ceil ceiling div exp floor ln log log2 log10 log1p mod pi pow power round sign sqrt
        trunc truncate sin cos tan cot asin acos atan atan2 sind cosd tand cotd asind acosd atand
        atan2d degrees radians bit_and bit_count bit_not bit_or bit_xor bit_length char_length
        character_length concat concat_ws ends_with initcap left length lower lpad ltrim normalize
        octet_length overlay position regexp_like replace reverse right rpad rtrim split_part
        starts_with string_to_array strpos substr substring trim upper date time timestamp datetime
        date_part date_trunc extract strftime strptime year quarter month week day hour minute second
        array_contains array_get array_length array_lower array_mean array_reverse array_sum
        array_to_string array_unique array_upper""",
    )
)
_GROWING = {
    "array_to_string",
    "concat",
    "concat_ws",
    "lpad",
    "overlay",
    "replace",
    "rpad",
    "strftime",
}


class Token(NamedTuple):
    kind: str
    text: str


def row_expression(sql: str, option: str) -> pl.Expr:
    """``sql`` as an expression with no subquery, file, aggregate or window.

    ``option`` names it in messages. A bare ``user`` or ``group`` is a column, where SQL has a keyword.
    """
    tokens = [Token(found.lastgroup or "", found[0]) for found in _TOKEN.finditer(sql)]
    pairs = list(pairwise([Token("sign", "("), *(one for one in tokens if one.kind != "space")]))
    unusable = f"{option} {quoted(sql)} cannot be used:"
    if reason := next(filter(None, starmap(_objection, pairs)), None):
        raise SettingError(f"{unusable} {reason}")
    depths = [0, *accumulate((one.text == "(") - (one.text == ")") for one in tokens)]
    if min(depths) < 0 or depths[-1]:
        raise SettingError(f"{unusable} its brackets do not pair up.")
    if max(depths) > DEEPEST or sum(starmap(_is_operator, pairs)) > MOST_OPERATORS:
        raise LimitError(
            f"{option} may have {MOST_OPERATORS} operators, and brackets {DEEPEST} deep. "
            "For many values, use IN (...)."
        )
    try:
        # In brackets, or Polars would pass over whatever follows a whole expression.
        return pl.sql_expr(f"({''.join(map(_spelled, tokens))})")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError) as error:
        reason = str(error).splitlines()[0]
        if reason.startswith("unable to parse"):
            reason = "it is no whole SQL expression, as price < 20 and 1 + margin are"
        raise SettingError(f"{unusable} {reason}. {QUOTING}") from error


def refuse_growth(sql: str) -> None:
    """For strangers' expressions: without these, no step makes text longer than it was."""
    words = [found[0].lower() for found in _TOKEN.finditer(sql) if found.lastgroup != "space"]
    for word, following in pairwise(words):
        if (word in _GROWING and following == "(") or word == following == "|":
            raise LimitError(
                f"{quoted(word.replace('|', '||'))} builds text, which is not allowed here."
            )


def _objection(before: Token, token: Token) -> str | None:
    word = token.text.lower()
    if token.kind == "other":
        return f"it has a stray {quoted(token.text)}. {QUOTING}"
    if word == "select" or (before.text == "(" and word in ("from", "with", "values", "table")):
        return "it can see only the row, so it cannot hold a query."
    if word == "(" and before.kind != "sign" and before.text.lower() not in _BEFORE_BRACKET:
        return f"it can see only the row, and {quoted(before.text)} is no function of one row."
    is_pattern = token.kind == "name" and re.fullmatch(r"\*|\^.*\$", word[1:-1], re.DOTALL)
    if is_pattern or (word == "*" and before.text in ("(", ",", ".")):
        return "it must name each column that it uses."
    return None


def _is_operator(before: Token, token: Token) -> bool:
    """Not the second half of <=, nor the sign of a number in a list."""
    if token.kind == "word":
        return token.text.lower() in _OPERATOR_WORDS
    follows_value = before.kind != "sign" or before.text in ")]"
    return token.kind == "sign" and token.text not in ",()]" and follows_value


def _spelled(token: Token) -> str:
    """Spaces keep a word from joining a quote, as in E'...', where other escapes would apply."""
    if token.kind == "space":
        return " "
    if token.text.startswith("`") or token.text.lower() in ("user", "group"):
        return f' "{token.text.strip("`")}" '
    return token.text if token.kind in ("sign", "number") else f" {token.text} "
