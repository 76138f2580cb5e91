"""Statuses, flags and loans, as tills, shops and libraries write them."""

import polars as pl
import pytest
from support import DAY, START

import tidewalk as tw
from tidewalk.data.kinds import Role


def lines(**columns):
    """One row for each value, each with its own day and item."""
    size = len(next(iter(columns.values())))
    who = {"user": [f"u{k % 3}" for k in range(size)], "item": [f"i{k}" for k in range(size)]}
    return pl.DataFrame(who | {"time": [START + k * DAY for k in range(size)]} | columns)


def roles(source):
    rows = tw.read(source).rows
    found = dict(
        zip(
            rows.columns["item"].decoded(),
            [0] * len(rows) if rows.role is None else rows.role,
            strict=True,
        )
    )
    return " ".join(str(Role(found.get(item, Role.IGNORE))) for item in source["item"])


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("status", ["complete", "closed", "pending_payment"], "goal return interest"),
        ("status", ["open", "closed", "voided"], "goal goal ignore"),
        ("status", ["wc-completed", "wc-pending", "wc-on-hold"], "goal interest interest"),
        ("status", ["processing", "pending", "on-hold"], "goal interest interest"),
        ("Status", ["Sales Order", "Quotation Sent", "Draft"], "goal interest interest"),
        ("Status", ["Shipped", "Awaiting check payment", "Not paid"], "goal interest interest"),
        ("Fulfillment Status", ["on_hold", "restocked", "pending"], "goal ignore goal"),
        ("Bestellstatus", ["Teilweise erstattet", "Storniert", "Erstattet"], "goal ignore return"),
        ("État", ["Livré", "ANNULÉE", "Remboursé"], "goal ignore return"),
        (
            "Estado del pedido",
            ["Entregado", "Cancelado", "Pendiente de pago"],
            "goal ignore interest",
        ),
        ("Void?", ["False", "True", None], "goal ignore goal"),
        ("Storniert", ["nein", "ja", ""], "goal ignore goal"),
        ("Return Qty", [0, 1, None], "goal return goal"),
        ("refunded_at", [None, "2024-05-01", None], "goal return goal"),
        ("type", ["issue", "renew", "return", "issue"], "goal ignore ignore goal"),
        ("action", ["checkout", "checkin", "Check Out"], "goal ignore goal"),
        ("Vorgang", ["Ausleihe", "Rückgabe", "Verlängerung"], "goal ignore ignore"),
        ("event", ["rental", "return", "refund"], "goal ignore return"),
        ("event", ["purchase", "return", "purchase"], "goal return goal"),
        ("loan_status", ["returned", "overdue", "cancelled"], "goal goal ignore"),
    ],
)
def test_words_and_flags(column, values, expected):
    assert roles(lines(**{column: values})) == expected


# A column, and its statuses that are goal, interest, return and ignore.
PLATFORMS = {
    "Shopify": ("Financial Status", "paid|authorized|partially_refunded", "pending", "refunded", "voided|expired"),
    "Magento": ("status", "complete|processing|paypal_canceled_reversal",
                "pending|payment_review|Pending PayPal|holded", "closed", "fraud|paypal_reversed"),
    "PrestaShop": ("Status", "Payment accepted|On backorder (paid)",
                   "On backorder (not paid)|Awaiting Cash On Delivery validation", "Refunded", "Payment error"),
    "PrestaShop in French": ("État", "Livré|En attente de réapprovisionnement (payé)",
                             "En attente du paiement par chèque|En attente de virement bancaire"
                             "|En attente de réapprovisionnement (non payé)", "Remboursé", "Erreur de paiement"),
    "Shopware": ("payment_status", "paid|paid_partially|refunded_partially",
                 "open|in_progress|reminded|unconfirmed", "chargeback|re_crediting", "no_credit_approved"),
    "Shopware in German": ("Zahlungsstatus", "Bezahlt", "Offen|Unbestätigt|1. Mahnung", "Rückbuchung", "Abgebrochen"),
    "Square": ("state", "COMPLETED|OPEN", "DRAFT|PAYMENT_PENDING", "REFUNDED", "CANCELED"),
    "Stripe": ("Status", "succeeded|requires_capture|no_payment_required",
               "pending|open|requires_payment_method|requires_action|past_due",
               "dispute_lost", "blocked|uncollectible"),
    "Amazon": ("order-status", "Shipped|Unshipped", "Pending|PendingAvailability",
               "Shipped - Returning to Seller", "Unfulfillable"),
    "eBay": ("orderPaymentStatus", "PAID|PARTIALLY_REFUNDED", "PENDING", "FULLY_REFUNDED", "FAILED"),
    "eBay's cancellations": ("CancelStatus", "NotApplicable|CancelRequested|CancelRejected|CancelFailed", "", "",
                             "CancelComplete|CancelClosedNoRefund"),
    "Etsy": ("status", "Paid|Open|Partially Refunded", "Payment Processing", "Fully Refunded", "Canceled"),
    "a cause": ("status", "paid|Not cancelled|Refund not possible|Refund failed", "Payment not received",
                "Refunded (not delivered)", "Cancelled (no stock)|Not paid, cancelled|Failed - no funds"),
}  # fmt: skip


@pytest.mark.parametrize("platform", PLATFORMS)
def test_no_status_that_means_not_bought_is_a_goal(platform):
    column, *groups = PLATFORMS[platform]
    expected = {
        status: role
        for role, group in zip(("goal", "interest", "return", "ignore"), groups, strict=True)
        for status in filter(None, group.split("|"))
    }
    found = roles(lines(**{column: list(expected)})).split()
    assert dict(zip(expected, found, strict=True)) == expected


def test_open_means_unpaid_only_of_a_payment():
    log = lines(order_status=["open", "open", "completed"], payment_status=["paid", "open", "paid"])
    later = log.with_columns(pl.col("time") + 9 * DAY)
    assert tw.Popular().fit(log).update(later).events.is_goal.tolist() == [True, False, True] * 2
    assert tw.read(log, kinds="open=goal").is_goal is None


def test_a_loan_that_came_back_still_counts():
    assert roles(lines(returned=["yes", "no"], due_date=["2024-01-05"] * 2)) == "goal goal"
    assert roles(lines(rental_id=[1, 2], status=["paid"] * 2, returned=[1, 0])) == "goal goal"
    assert len(tw.read(lines(returned=["yes"] * 27 + ["no"] * 3))) == 30
    assert len(tw.read(lines(returned=["yes"] * 27 + ["no"] * 3, qty=[1] * 30))) == 3


def test_a_library_is_remembered_before_anything_has_come_back():
    loans = lines(type=["issue"] * 3).rename({"user": "borrowernumber"})
    back = loans.with_columns(pl.col("time") + 9 * DAY, type=pl.lit("return"))
    fitted = tw.Popular().fit(loans)
    assert len(fitted.update(back).events) == 3
    assert fitted.visitor(["i0"], kinds=["return"]).recommend()["item"].len() == 3


def test_a_row_that_is_a_return_takes_back_an_earlier_one():
    sold = lines(is_return=[0, 0, 1]).with_columns(user=pl.lit("a"), item=pl.Series([*"xyx"]))
    assert tw.read(sold).items.text.to_list() == ["y"]


def test_an_order_is_interest_until_it_is_paid_or_called_off():
    first = lines(status=["completed", "on-hold", "on-hold"], order_id=[1, 2, 3])
    fitted = tw.Popular().fit(first)
    later = first.with_columns(status=pl.Series(["completed", "completed", "cancelled"]))
    events = fitted.update(later).events
    assert (events.items.text.to_list(), len(events.rows), events.is_goal) == (
        ["i0", "i1"],
        2,
        None,
    )
    both = lines(
        payment_status=["paid", "unpaid", "unpaid"],
        fulfillment_status=["", "restocked", "fulfilled"],
    )
    assert roles(both) == "goal ignore interest"


@pytest.mark.parametrize(
    ("column", "usual", "rare"),
    [
        ("Tila", "toimitettu", "mitätöity"),
        ("order_status", "valmis", "mitätöity"),
        ("order_status_id", "5", "7"),
        ("Palautettu kpl", "0", "2"),
        ("Sztornózva", "", "igen"),
        ("Refunded Amount", "0.00", "12.50"),
        ("return_flag", "N", "R"),
        ("Outcome", "ok", "cancelled"),
    ],
)
def test_a_column_that_may_undo_rows_is_named_with_its_values(column, usual, rare):
    source = lines(**{column: [rare if k % 10 == 0 else usual for k in range(60)]})
    (note,) = [note for note in tw.read(source).notes if "Not used" in note]
    assert f"'{column}' has" in note and f"'{rare}' (6)" in note
    assert "Not used" not in " ".join(tw.read(source, where=f'"{column}" IS NOT NULL').notes)


@pytest.mark.parametrize(("orders", "size"), [(3, 2), (60, 5)])
def test_a_time_on_each_orders_first_line_undoes_nothing(orders, size):
    rows = [
        {
            "Order ID": order,
            "Email": f"u{order}@example.org",
            "Created at": f"2024-05-01 10:{order:02}:00",
            "Paid at": None if line else f"2024-05-01 10:{order:02}:09",
            "Lineitem sku": f"S{line + order % 3}",
        }
        for order in range(orders)
        for line in range(size)
    ]
    assert "Not used" not in " ".join(tw.read(pl.DataFrame(rows)).notes)


def test_an_unknown_status_is_named_and_what_describes_a_user_is_not():
    source = lines(status=["paid", "mitätöity"] * 9, Maa=["FI", "SE", "NO"] * 6)
    source = pl.concat([source, source.with_columns(pl.col("time") + 1, user=pl.col("user") + "x")])
    notes = " ".join(tw.read(source).notes)
    assert "'mitätöity' is goal (18) but is not a known word" in notes
    assert "Maa" not in notes


@pytest.mark.parametrize(
    "header",
    [
        "Bestellnummer;Kundennummer;Artikelnummer;Bezeichnung;Bestelldatum;Menge",
        "N° commande;Code client;Référence produit;Désignation;Date de commande;Quantité",
        "Número de pedido;ID cliente;Código producto;Descripción;Fecha;Cantidad",
    ],
)
def test_columns_in_other_languages(header, tmp_path):
    rows = ["1;k1;a1;Tee;31.01.2024;2", "1;k1;a2;Kanne;31.01.2024;1", "2;k1;a2;Kanne;02.02.2024;-1"]
    (path := tmp_path / "log.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    events = tw.read(path).to_frame()
    assert events.select("basket", "user", "item", "title").rows() == [("1", "k1", "a1", "Tee")]


def viewing(**columns):
    titles = [f"Film {k % 6}" for k in range(60)]
    return lines(Title=titles, **columns).drop("item")


def test_a_position_in_a_film_is_no_item():
    events = tw.read(viewing(Bookmark=[f"01:{k:02}:00" for k in range(60)]))
    assert events.items.text.to_list() == [f"Film {k}" for k in range(6)]


@pytest.mark.parametrize(
    "column",
    [
        {"Bookmark": list(range(900, 960))},
        {"Video": ["HD", "SD", "4K", "HD", "SD"] * 12},
        {"Track #": [1, 2] * 30},
    ],
)
def test_titles_that_do_not_fit_the_item_bring_a_question(column):
    with pytest.raises(tw.DataError, match=r"titles in 'Title' do not go with.*`item_col=`"):
        tw.read(viewing(**column))
    with pytest.raises(tw.DataError, match="titles in 'Programme Title'"):
        tw.read(viewing(**column).rename({"Title": "Programme Title"}))
    assert len(tw.read(viewing(**column), item_col="Title").items) == 6


def test_a_score_that_is_mostly_low_is_a_rating_unless_it_falls_away_like_a_count():
    assert len(tw.read(lines(score=[1, 1, 1, 2, 5, 5]))) == 2
    counts = tw.read(lines(score=[1, 1, 1, 2, 2, 3, 5]))
    assert len(counts) == 7 and "'score' seems to hold counts" in " ".join(counts.notes)


@pytest.mark.parametrize("row", [0, 1, 4321])
def test_a_rare_spelling_of_a_date_is_read_in_any_row(row):
    times = ["Aug. 6, 2024"] * 9000
    times[row] = "Sept 5, 2024"
    assert tw.read(pl.DataFrame({"user": "a", "item": "x", "time": times})).end.month == 9
