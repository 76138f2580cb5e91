"""The roles that events play, and the usual words for each."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache

from tidewalk.data.words import folded, words_of
from tidewalk.errors import SettingError, quoted


class Role(IntEnum):
    """What an event means for lists.

    Saved models hold these numbers. Events of the first two roles count; the next two undo.
    Rows that were only shown stay in a log's record, and bear on no list. Ignored ones are dropped.
    """

    GOAL = 0
    INTEREST = 1
    RETURN = 2
    AGAINST = 3
    SHOWN = 4
    IGNORE = 5

    def __str__(self) -> str:
        return self.name.lower()


NEGATIVE_QUANTITY, LOW_RATING = "negative quantity", "low rating"
"""Kinds that no column spells out, under the names by which ``kinds`` overrules them."""

CANCELLED_ELSEWHERE = (
    "storniert storno stornierung abgebrochen annulé annulée annulation cancelado cancelada anulado "
    "anulada annullato annullata geannuleerd anulowane anulowano makulerad avbruten annulleret "
    "kansellert peruutettu zrušeno iptal отменен отменён отмена キャンセル 取消 已取消 취소"
)
RETURNED_ELSEWHERE = (
    "retoure retouren retourniert rückgabe erstattet rückerstattet rückerstattung gutschrift retour retourné "
    "retournée remboursé remboursée remboursement devuelto devuelta devolución reembolsado "
    "reembolsada reembolso devolvido devolução reso restituito rimborsato rimborso terugbetaald "
    "geretourneerd zwrot zwrócone återbetald retur iade возврат 返品 返金 退货 退款 已退款 반품 환불"
)

# A role, what a reason says was done, and the words. Of a phrase's words, the earliest here decides.
_USUAL = [
    (Role.GOAL, "bought {}", "partiallyrefunded partialrefund partlyrefunded partiallyreturned"),
    (Role.AGAINST, "", "against dislike disliked thumbsdown thumbdown downvote downvoted "
     "notrecommended notinterested hate hated hide"),
    (Role.IGNORE, "", "ignore cancel cancelled canceled cancellation fail failed failure void voided "
     "declined rejected refusé refusée abgelehnt rechazado recusado rifiutato "
     "remove removed removal removefromcart removedfromcart delete deleted "
     "unlike unliked unfavorite unfavourite unsave unstar skip skipped restocked fehlgeschlagen "
     f"échoué échouée fallido fallito mislukt {CANCELLED_ELSEWHERE}"),
    (Role.RETURN, "", f"return returned refund refunded chargeback creditnote creditmemo "
     f"salescreditnote avoir estornado {RETURNED_ELSEWHERE}"),
    (Role.SHOWN, "", "shown impression seen exposure exposed viewitemlist viewpromotion "
     "productlistviewed promotionviewed"),
    (Role.INTEREST, "ordered {}", "unpaid notpaid pendingpayment paymentpending awaitingpayment wcpending "
     "onhold holded wconhold unbezahlt nichtbezahlt zahlungausstehend impayé impayée enattentedepaiement "
     "pendientedepago aguardandopagamento inattesadipagamento onbetaald"),
    (Role.INTEREST, "showed interest in {}", "quotation quotationsent quote estimate draft checkoutdraft "
     "wccheckoutdraft autodraft angebot entwurf devis brouillon presupuesto borrador"),
    (Role.INTEREST, "saved {}", "wishlist wishlisted addtowishlist favourite favorite fav favourited "
     "favorited bookmark bookmarked save saved toread wanttoread readlater watchlist"),
    (Role.INTEREST, "looked at {}", "view viewed pageview pv click clicked detail browse"),
    (Role.INTEREST, "put {} in your cart", "cart basket addtocart addcart addtobasket added "
     "addition bag abandonedcart"),
    (Role.INTEREST, "showed interest in {}", "interest share selectpromotion begincheckout "
     "checkoutstarted addshippinginfo addpaymentinfo"),
    (Role.GOAL, "liked {}", "like liked thumbsup thumbup upvote upvoted recommended"),
    (Role.GOAL, "starred {}", "star starred"),
    (Role.GOAL, "read {}", "read"),
    (Role.GOAL, "played {}", "play played listen listened stream streamed scrobble"),
    (Role.GOAL, "watched {}", "watch watched"),
    (Role.GOAL, "borrowed {}", "issue loan loaned borrow borrowed lend lent ausleihe ausgeliehen "
     "prêt emprunt emprunté préstamo prestado empréstimo prestito uitlening"),
    (Role.GOAL, "rented {}", "rent rented rental"),
    (Role.GOAL, "bought {}", "purchase purchased transaction order ordered buy bought sale sold "
     "invoice salesinvoice salesreceipt cashsale rechnung facture bondecommande "
     "paid shipped delivered fulfilled payment checkoutcompleted completedcheckout "
     "checkoutcomplete completepayment kauf verkauf bezahlt versendet geliefert achat vente payé "
     "payée livré livrée expédiée compra venta pagado enviado entregado pago entregue vendita "
     "pagato spedito consegnato betaald verzonden"),
    (Role.GOAL, "chose {}", "goal complete completed conversion abgeschlossen terminée completado "
     "concluído completato afgerond"),
]  # fmt: skip
_RANK = {word: rank for rank, (*_, words) in enumerate(_USUAL) for word in folded(words).split()}
_FILLERS = re.compile(
    r"add|to|from|product|item|page|content|list|line|payment|placed|created|fully|success(ful)?"
    r"|song|track|video|movie|post|event|wc|ecommerce"
)
_UNSOLD = re.compile(
    r"\b(error|erreur|errore|erro|fehler|fraud|incomplete|abandoned|aborted|expired"
    r"|timed out|unavailable|unfulfillable|uncollectible|unsuccessful|trash|denied|refused"
    r"|reversed|e?check bounced|no credit approved)\b"
)
_TAKEN_BACK = re.compile(
    r"\b(charged back|dispute lost|lost dispute|returning to|re crediting|ruckbuchung|rucklastschrift)\b"
)
_NOT = r"(not?|non|nicht|kein\w*|pas|nao|niet|nie|sin|sans|не)"
_DONE = re.compile(
    r"\w+(ed|iert|tet|[ai]d[oa]|at[oa]|ee|ule)"
)  # "cancelled", and not "cancellation"
_STANDS = re.compile(r"\bcancel(lation)? (rejected|failed|denied|declined)\b")
_UNSETTLED = re.compile(
    rf"\b({_NOT}|par[tcz]i[ae]l\w*|partly|teil\w*"
    r"|gedeeltelijk|czesciow\w*|частич\w*|request(ed)?|reversal|angefragt|beantragt|demande\w*"
    r"|solicit\w*|richie\w*)\b"
)
_UNPAID = re.compile(rf"\b{_NOT} (yet )?(paid|bezahlt|payee?|pag[ao]\w*|betaald)\b")
_AWAITED = re.compile(
    r"\b((awaiting|waiting for)( \w+){0,3} (payment|validation|wire|transfer)"
    r"|(en attente|en espera|in attesa) d\w+ (paiement|virement|pago|pagamento|bonifico)"
    r"|payment (review|due|processing|in process|not received)|pending (pay ?pal|availability)"
    r"|requires (payment|confirmation|action|source)|past due|unpaid|draft|quotation)\b"
)


def usual_role(word: str) -> Role | None:
    """The role of a usual word, or of a phrase made of such.

    >>> [str(usual_role(word)) for word in ("Order Refunded", "addToCart", "gift basket")]
    ['return', 'interest', 'None']
    """
    rank = _rank(word)
    return None if rank is None else _USUAL[rank][0]


def status_role(status: str) -> Role | None:
    """The role of an order's status. As in `usual_role`, but one word that undoes the sale decides.

    >>> [str(status_role(s)) for s in ("Cancelled by buyer", "Payment error", "Refunded (partly)")]
    ['ignore', 'ignore', 'goal']
    """
    text = _UNPAID.sub("unpaid", " ".join(words_of(status)))
    parts = text.split()
    undoing = [part for part in parts if usual_role(part) in (Role.RETURN, Role.IGNORE)]
    roles = list(map(usual_role, undoing))
    if roles and _DONE.fullmatch(undoing[0]):  # a "no" after it gives the cause
        text = re.sub(rf"({undoing[0]}.*?) {_NOT}\b.*", r"\1", text)
    if roles and (len(set(roles)) > 1 or _UNSETTLED.search(text) or _STANDS.search(text)):
        is_cancelled = parts[0].startswith("cancel") and Role.RETURN in roles
        return Role.IGNORE if is_cancelled else Role.GOAL
    if roles:
        return roles[0]
    for words, role in (
        (_UNSOLD, Role.IGNORE),
        (_TAKEN_BACK, Role.RETURN),
        (_AWAITED, Role.INTEREST),
    ):
        if words.search(text):
            return role
    return usual_role(status)


def role_of(word: str, roles: Mapping[str, str]) -> Role:
    """The role of a kind, from a log's own ``roles`` or the usual words. Any other is refused."""
    own = roles.get(word.strip().casefold())
    role = usual_role(word) if own is None else Role[own.upper()]
    if role is None:
        known = ", ".join(list(roles)[:20] or map(str, Role))
        raise SettingError(
            f"The kind {quoted(word)} has no role in this model. It knows {known}, and usual words "
            "such as view, purchase, refund and dislike."
        )
    return role


def verb_phrase(word: str, is_goal: bool) -> str:
    """The phrase for a kind of event in a reason, to follow "you", with ``{}`` for the item."""
    rank = _rank(word)
    if rank is not None and _USUAL[rank][0] in (Role.INTEREST, Role.GOAL if is_goal else None):
        return _USUAL[rank][1]
    return "chose {}" if is_goal else "showed interest in {}"


PURCHASE = "purchase"


def kind_group(word: str, role: Role) -> str:
    """What kinds have in common if they are one kind of event, as "view" and "Product Viewed" are.

    >>> kind_group("shipped", Role.GOAL), kind_group("unpaid", Role.INTEREST)
    ('purchase', 'purchase')
    """
    if role not in (Role.GOAL, Role.INTEREST):
        return PURCHASE if role is Role.IGNORE else str(role)
    rank = _rank(word)
    if rank is None or not _USUAL[rank][1]:
        return PURCHASE if role is Role.GOAL else word.casefold()
    phrase = _USUAL[rank][1]
    return PURCHASE if phrase in ("bought {}", "ordered {}", "chose {}") else phrase


@lru_cache(1024)
def _rank(word: str) -> int | None:
    """The position in `_USUAL` of a word or phrase, or None if it is not known."""
    parts = words_of(word)
    if (whole := "".join(parts)) in _RANK:
        return _RANK[whole]
    ranks = [_RANK.get(part.removesuffix("s")) for part in parts if not _FILLERS.fullmatch(part)]
    known = [rank for rank in ranks if rank is not None]
    return min(known) if known and len(known) == len(ranks) else None
