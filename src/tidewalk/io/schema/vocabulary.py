"""The usual names of columns, and the ways to normalise a name before it is looked up."""

import re
from functools import lru_cache

from tidewalk.data.words import folded, words_of

Tiers = list[set[str]]


def _names(stems: str, endings: str = "-") -> set[str]:
    return {stem + end.strip("-") for stem in folded(stems).split() for end in endings.split()}


_ID = "id no nr num number code key uuid"
_USERS = (
    "user customer cust client member household visitor reviewer shopper buyer listener subscriber"
)
_ITEMS = "item product movie film track song book article bookmark video game stock coupon"
_ACTS = "order invoice event purchase transaction review rating play visit sale view click"
_TITLES = _names(_ITEMS + " lineitem", "title name description") | {"title"}

# Each role's names, likeliest first. Two columns in one tier are equally likely.
LOG: dict[str, Tiers] = {
    "user": [
        _names(_USERS, _ID) | {"user", "uid"},
        _names(_USERS.replace("user ", "")) | _names("account person profile player", _ID),
        _names("user customer", "name email") | {"email"},
    ],
    "item": [
        _names(_ITEMS, _ID) | _names("item sku skuid asin isbn lineitemsku"),
        _names(_ITEMS.replace("stock ", "").replace("item ", "")) | _names("content page", _ID),
        _names("artist album", "id -") | _names("url upc ean"),
        _TITLES,
    ],
    "time": [
        _names("timestamp datetime ts unixtime unixreviewtime")
        | _names(_ACTS + " unix", "timestamp datetime ts")
        | _names("timestamp time", "ms utc"),
        _names("time date when")
        | _names(_ACTS, "date time")
        | _names("created ordered purchased played occurred viewed watched rated", "at on"),
        _names("day week step"),
    ],
    "tags": [_names("tags tag tagid"), _names("genre genres"), _names("category categories")
             | _names("product item", "category") | {"categoryid"}],
    "rating": [_names("rating ratings"), _names("stars starrating overall score")],
    "quantity": [_names("quantity qty") | _names("order item lineitem", "quantity qty")],
    "title": [_TITLES - _names(_ITEMS, "description"), _names("description") | _TITLES],
    "group": [],
    "strength": [],
    "kind": [],  # found by its values too
    "session": [_names("session usersession", _ID + " -"), _names("visit gasession browsersession", _ID)
                | {"sessiontoken"}],
    "basket": [_names("basket order invoice transaction receipt cart", _ID + " -")],
}  # fmt: skip

# In German, French, Spanish, Portuguese, Italian and Dutch.
_NUMBERED = "id nr nummer code"
_NUMBER_OF = "id code código codice n no num número numérode númerode númerodel ref référence"


def _numbers(first: str, last: str) -> set[str]:
    """Names such as Kundennummer for the nouns ``first``, and code client for the nouns ``last``."""
    return _names(first, _NUMBERED) | _names(_NUMBER_OF, folded(last)) | _names(last, "id")


_USERS_ELSEWHERE = _numbers("kunden klant leser benutzer", "client cliente usuario lecteur utente")
_ITEMS_ELSEWHERE = _numbers(
    "artikel art produkt medien", "produit article producto artículo produto prodotto articolo"
)
_ORDERS_ELSEWHERE = _numbers(
    "bestell auftrags rechnungs beleg bon bestel factuur", "commande facture pedido factura ordine"
)

EMAILS = _names(_USERS + " contact", "email emailaddress")
EMAILS |= _names("email emailaddress mail")
_HANDLES = _names("buyerusername username login userlogin screenname nickname")
FULL_NAMES = _names("customer buyer client member reviewer billing billto profile", "name")
_DEVICES = [
    _names("distinctid usertoken"),
    _names("userpseudoid anonymousid domainuserid fullvisitorid visitorid clientid cookieid"),
    _names("deviceid browserid"),
]
VARIANTS = _names("sku skuid asin isbn lineitemsku variantid variationid item")
_MORE_ITEMS = (
    _names(
        "listing business recipe course restaurant hotel venue anime podcast episode material", "id"
    )
    | _names("idproduct aid iid objectid trackuri spotifytrackuri productreference productservice")
    | _ITEMS_ELSEWHERE
)
_OTHER_CODES = _names("variantid variationid variantsku customlabel isbn13 gtin barcode")
_MORE_TITLES = _names("listing business recipe course restaurant hotel app anime", "name title")
ITEM_NAMES = (LOG["title"][0] | _MORE_TITLES) - {"title"}
TRACKS = _names("track song", "- name title") | {"title"}
MAKERS = _names("artist albumartist", "- name id")
ORDER_MAKESHIFTS = _names("name id number reference incrementid")
ORDER_WORDS = re.compile(
    r".*(order|invoice|receipt|document|sale|ticket)(id|no|nr|number|ref|reference)?"
)
REVIEW_TEXTS = _names("text body content comment review reviewtext reviewbody reviewcontent")

# The same for a table whose values can be looked at too, and so bear out a less usual name.
EXPORT: dict[str, Tiers] = LOG | {
    "user": [
        _names("customeruniqueid authenticatedusertoken"),
        *LOG["user"][:2],
        _names("idcustomer iduser contactid steamid") | _names("borrower patron", _ID + " barcode") | _USERS_ELSEWHERE,
        _names("borrower patron kunde cliente klant"),
        _HANDLES, EMAILS, FULL_NAMES, *_DEVICES, {"authorid"},
    ],
    "item": [
        _names("parentasin biblionumber bibnumber bibid"),
        *LOG["item"][:2], _MORE_ITEMS, LOG["item"][2], _TITLES | _MORE_TITLES, _OTHER_CODES,
        _names("artikel produkt produit producto artículo produto prodotto articolo"), {"appid"},
    ],
    "time": [
        *LOG["time"][:2],
        _names("derivedtstamp orderpurchasetimestamp timestampcreated"),
        _names("listened placed orderplaced ordercreated sold submitted reviewed posted", "at on date")
        | _names("issue loan checkout rental borrow borrowed", "at date datetime")
        | _names("bestelldatum auftragsdatum rechnungsdatum besteldatum datecommande datedecommande "
                 "fechapedido fechadelpedido fechadepedido dataordine datapedido datadopedido")
        | _names("date", "created ordered placed purchased add time")
        | _names("created creation", "- date time"),
        _names("collectortstamp dat tdat uts utctime endtime dateadded paidat datepaid paiddate"),
        _names("datum zeitpunkt fecha"),
        LOG["time"][2],
    ],
    "tags": [*LOG["tags"], _names("productcategoryname categoryname")],
    "rating": [*LOG["rating"], _names("review my", "rating score stars") | {"ratingvalue"}],
    "quantity": [
        *LOG["quantity"],
        _names("quantity qty", "ordered purchased sold refund") | _names("product net ti", "quantity qty"),
        _names("menge anzahl quantité qté cantidad quantidade quantità aantal quantidadecomprada"),
    ],
    "title": [LOG["title"][0], _MORE_TITLES, LOG["title"][1],
              _names("bezeichnung artikelname artikelbezeichnung produktname désignation libellé nomduproduit "
                     "titel titre título descripción nombredelproducto descrição descrizione omschrijving menuitem "
                     "nomproduit nombreproducto nomeproduto nomeprodotto productnaam")],
    "session": [*LOG["session"], _names("idvisit domainsessionid")],
    "basket": [*LOG["basket"], _names("idorder ordername orderreference orderref"), _ORDERS_ELSEWHERE],
}  # fmt: skip
ANY_USER = {name for tier in EXPORT["user"] for name in tier}
ANY_DEVICE = {name for tier in _DEVICES for name in tier}
ITEM_CODES = LOG["item"][0] | _MORE_ITEMS | _OTHER_CODES | {"parentasin", "product"}
# In a log, `name` and `id` may well be the customer's or the order's.
ITEM_TABLE: dict[str, Tiers] = {
    "item": [
        *LOG["item"][:2], {"id"}, _MORE_ITEMS | {"parentasin"}, *LOG["item"][2:], {"appid"}
    ],
    "title": [LOG["title"][0], {"name"}, LOG["title"][1]],
    "tags": [*LOG["tags"], {"labels"}],
    "group": [],
}  # fmt: skip

_WHO = "- id user userid"
FOLLOWS: dict[str, Tiers] = {
    "user": [_names("follower truster trustor", _WHO), *LOG["user"][:2], _names("source from src", _WHO)],
    "follows": [
        _names("follows followed followee following trusts trusted trustee friend", _WHO),
        _names("target to dst", _WHO), *LOG["user"][:2],
    ],
    "time": [
        *LOG["time"][:2],
        _names("followed follow trusted added", "at on date time since") | _names("since created")
        | _names("date time", "followed trusted added created") | _names("following", "since date"),
    ],
}  # fmt: skip

_KIND_STEMS = "event action interaction behavior behaviour feedback activity transaction"
KIND_NAMES = [
    stem + end for stem in _KIND_STEMS.split() for end in ("type", "kind", "name", "action", "")
] + ["kind", "type", "ordertype", "verb", "metric", "metricname", "recommendation", "receipttype",
     "documenttype", "invoicetype", "saletype", "belegart", "vorgang", "aktion"]  # fmt: skip
OPINION_NAMES = ["rating", "review", "vote", "thumbs", "reaction", "sentiment", "opinion"]
_STAGES = ("financial order payment transaction invoice - post item line current fulfillment fulfilment "
           "return refund delivery shipping shipment booking purchase statemachine sale check ticket "
           "orderpayment ebaypayment cancel cancellation "
           "receipt loan rental bestell auftrags zahlungs zahl bestel")  # fmt: skip
STATUS_NAMES = [
    stem.strip("-") + word + end
    for stem in _STAGES.split()
    for word in ("status", "state")
    for end in ("", "name", "label", "technicalname")
    if stem + word not in ("shippingstate", "deliverystate")
] + ["eventsubtype"] + sorted(
    _names("statut état estado stato situação status",
           "commande delacommande pedido delpedido dopedido ordine paiement pago pagamento")
    | _names("statut état estado stato situação statuszamówienia")
    | _names("статус статусзаказа ステータス 注文ステータス 状态 订单状态 상태")
)  # fmt: skip

# Records that only wrap their fields, and words that only say where a column comes from.
_WRAPPERS = _names(
    "property propertie prop event param data attribute payload context trait ecommerce metadata "
    "detail record result field order line item lineitem product review action visit listen track "
    "interaction transaction purchase session history relationship node edge"
)
_PREFIXES = _names(
    "properties eventproperties ecommerce billing bill lineitem line item master metadata"
)
_LINES_OF_ODOO = re.compile(
    r"(?i)^[\w ']*(lines|order_line|line_ids|lignes|l[ií]neas|linhas|righe|regels|positionen|zeilen)\b[\w ']*/"
)
_OF_THE = _names("de la du del do da di della dell d l")
_OF_PEOPLE = _names("customer buyer user")
_LINE_IDS = _names("lineitem orderitem orderline line orderproduct", _ID + " -") - {"lineitem"}
_OF_OTHERS = re.compile(
    r"seller|vendor|merchant|staff|employee|cashier|agent|admin|owner|refer|recommend|related|prev"
    r"|next|last|first|ship|deliver|fulfil|refund|return|cancel|updat|modif|birth|sign|regist|expir"
    r"|due|estimat|release|publi|tax|discount|coupon|promo|gift|count|total|numberof|^n$|^num$|^is$"
    r"|^has$|^per$|^by$"
)
_TYPE = re.compile(r":(token|float|int|string|str)(_seq)?$")


@lru_cache(4096)
def plain(name: str) -> str:
    """A column name without its case, accents, spaces, punctuation and declared type."""
    return re.sub(r"[\W_]", "", folded(_TYPE.sub("", name)))


@lru_cache(4096)
def spellings(name: str) -> tuple[str, ...]:
    """The forms of a name to look up: `plain`, and then with each wrapper or prefix taken off.

    >>> spellings("line_items.product_id")
    ('lineitemsproductid', 'lineitemproductid', 'itemproductid', 'productid')
    """
    path = re.sub(r"\s*\((utc|gmt|billing)\)$|\.(\$oid|\$date|uts)$", "", name, flags=re.I)
    *parents, leaf = _LINES_OF_ODOO.sub("line.", path).split(".")
    outer = [word.removesuffix("s") for parent in parents for word in _words(parent)]
    words, found = outer + _words(leaf), [plain(name)]
    for start, word in enumerate(words):
        found.append(rest := "".join(words[start:]))
        is_spare = word in _PREFIXES or (start < len(outer) and word in _WRAPPERS)
        is_spare |= word in _OF_PEOPLE and "".join(words[start + 1 :]) in {"userid", *EMAILS}
        if rest in _LINE_IDS or not is_spare:
            break
    if not _OF_THE.isdisjoint(words[1:-1]):  # "Date de la commande"
        found.append("".join(word for word in words if word not in _OF_THE))
    return tuple(dict.fromkeys(found))


@lru_cache(4096)
def endings(name: str) -> tuple[str, ...]:
    """The last words of a name, unless the others make it a seller's, a delivery's or a count."""
    words = _words(re.sub(r"(?i)\s*\((utc|gmt)\)$", "", name))
    found = ["".join(words[start:]) for start in range(len(words))]
    if any(map(_OF_OTHERS.search, words)) or not _LINE_IDS.isdisjoint([*found, *spellings(name)]):
        return ()
    return tuple(found)


def is_called(name: str, usual: set[str]) -> bool:
    """Whether any spelling of a column's name is among the ``usual`` ones."""
    return not usual.isdisjoint(spellings(name))


def _words(name: str) -> list[str]:
    return words_of(_TYPE.sub("", name))
