"""Decide the role of kinds, such as `return` and `closed`, that mean different things in different logs."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from tidewalk.data.ids import Coded
from tidewalk.data.kinds import Role, usual_role, verb_phrase
from tidewalk.io.events.flags import read_flags
from tidewalk.io.events.rows import Rows
from tidewalk.io.schema.vocabulary import plain

LENDING = "lending"  # in the inferred schema of a log whose items are lent

_OF_LOANS = re.compile(r"borrow|loan|rental|ausleih|entleih|emprunt|prestamo|emprestimo|prestito")
_OF_LIBRARIES = re.compile(r"patron|due(date|at|on)|datedue|callnumber|checkout|checkedout")
_OF_DELIVERY = re.compile(r"fulfil|ship|deliver|return|refund")
_OF_PAYMENT = re.compile(r"financial|payment|zahl|paiement|pago|pagamento")
_OWED = re.compile(
    r"pending|open|offen|inprogress|inbearbeitung|unconfirmed|unbestatigt|delayed|overdue"
    r"|reviewnecessary|encashment|inkasso|.*(remind(ed|er)|erinnert|mahnung)|enattente|pendi?ente"
)
# A status, its role, and the statuses that show a system in which it has that role.
_IN_SYSTEMS = [
    # WooCommerce, Magento, Amazon and Stripe, where an order is pending until it is paid
    ("pending", Role.INTEREST, {"on-hold", "holded", "payment_review", "unshipped", "succeeded"}),
    ("open", Role.INTEREST, {"uncollectible"}),  # Stripe's invoices
    ("blocked", Role.IGNORE, {"succeeded", "paid"}),  # Stripe's payments
    ("inactive", Role.IGNORE, {"completed"}),  # eBay
]
_REFUND = re.compile(r"refund|chargeback|erstatt|gutschrift|rembours|rimbors|reembols|terugbet")
_CHECK_OUT = re.compile(r"(self|onsite)?check(ed)?out|charged?|onloan|overdue|pastdue")
_AFTER_THE_LOAN = re.compile(
    r"check(ed)?in|discharged?|renew(al|ed)?|verlangerung|prolongation|renouvellement|renovacion"
)
_FEWEST_RETURNS, _MOST_RETURNED = 20, 0.6  # no shop gets more back than this share


def is_lending(rows: Rows, columns: Mapping[str, Coded]) -> bool:
    """Whether items are lent, so that bringing one back undoes nothing.

    ``columns`` are those of its kinds and statuses.
    """
    names = [plain(name) for table in rows.tables for name in table.frame.columns]
    has_loans, returns, said = any(map(_OF_LOANS.search, names)), 0, []
    for role, column in columns.items():
        words = column.ids.text.to_list()
        deeds = Counter[str]()
        for word, count in zip(words, column.counts.tolist(), strict=True):
            deeds[verb_phrase(word, True).split()[0]] += count
            returns += count * _is_bringing_back(word)
        loans, sales = deeds["borrowed"] + deeds["rented"], deeds["bought"]
        if loans or (sales and (role == "kind" or not has_loans)):  # a rental is paid for too
            return loans > sales
        said += words
    if has_loans:
        return True
    if rows.has("basket") or rows.has("quantity"):
        return False
    if any(map(_OF_LIBRARIES.search, names)) or are_library_words(said):
        return True
    # A return is a row of its own under a kind, and its loan's row under a status or a flag.
    lent = len(rows.kept) - returns * rows.has("kind")
    for flag in read_flags(rows, None):
        if is_about_loans(flag.name, flag.role):
            returns = max(returns, int(np.count_nonzero(flag.marked)))
    return returns >= max(_FEWEST_RETURNS, _MOST_RETURNED * lent)


def are_library_words(words: Collection[str]) -> bool:
    """Whether kinds tell of checking out and checking in, though each alone may mean anything."""
    spelled = set(map(plain, words))
    return all(any(map(one.fullmatch, spelled)) for one in (_CHECK_OUT, _AFTER_THE_LOAN))


def is_about_loans(word: str, role: Role | None) -> bool:
    """Whether a word or a flag that means a return may speak of the item, and not of the money."""
    return role is Role.RETURN and not _REFUND.search(plain(word))


def loan_roles(words: Collection[str], is_status: bool) -> dict[str, str]:
    """Roles for the words of a lending log.

    In a library, the end of a loan is no event; and a loan whose status says so still counts.
    """
    ended = str(Role.GOAL if is_status else Role.IGNORE)
    roles = {}
    for word in [*words, "return", "returned", "checkin", "renew", "checkout"]:
        if _is_bringing_back(word) or _AFTER_THE_LOAN.fullmatch(plain(word)):
            roles[word.casefold()] = ended
        elif _CHECK_OUT.fullmatch(plain(word)):
            roles[word.casefold()] = str(Role.GOAL)
    return roles


def status_roles(column: Coded, known: Mapping[str, str]) -> dict[str, str]:
    """Roles for statuses that have a special meaning in one shop system.

    ``known`` has earlier words.
    """
    counts = dict(zip(map(str.casefold, column.ids.text), column.counts.tolist(), strict=True))
    words = counts.keys() | known.keys()
    roles = {}
    # Magento ends a sale as `complete`, and closes it with a credit memo.
    is_magento = "complete" in words or (
        not words.isdisjoint({"processing", "holded"})
        and (bool(known) or 2 * counts.get("closed", 0) < sum(counts.values()))
    )
    if is_magento and words.isdisjoint({"open", "completed"}):
        roles["closed"] = str(Role.RETURN)
    roles |= {word: str(role) for word, role, signs in _IN_SYSTEMS if not words.isdisjoint(signs)}
    if {"draft", "sale"} <= words:  # Odoo, whose quotations are then sent
        roles["sent"] = str(Role.INTEREST)
    return {word: role for word, role in roles.items() if word in counts}


def is_of_delivery(column: str) -> bool:
    """Whether a column of statuses is about something other than the order and its payment."""
    return bool(_OF_DELIVERY.search(plain(column)))


def is_owed(column: str, status: str) -> bool:
    """Whether a status, such as `open`, means unpaid because its column is about the payment."""
    return bool(_OF_PAYMENT.search(plain(column)) and _OWED.fullmatch(plain(status)))


def _is_bringing_back(word: str) -> bool:
    return is_about_loans(word, usual_role(word))
