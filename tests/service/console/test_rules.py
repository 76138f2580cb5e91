"""The console's form for trying rules."""

import json
import os
import re
import shlex
import shutil
import subprocess
from urllib.parse import quote

import pytest
from consoles import KEY, ODD_ITEM, ODD_USER, Console, expect
from serving import Server
from support import SHOP


def test_on_a_phone_an_error_is_by_its_rule_and_the_lists_are_a_tap_away(console):
    page = console.page
    page.set_viewport_size({"width": 390, "height": 600})
    console.open("rules", "customer", "ada", query="sold_within=30 days")
    expect(page.get_by_label("Sold within")).to_be_visible()
    expect(page.get_by_label("Tagged")).to_be_hidden()
    page.get_by_label("Only where", exact=True).fill("prize < 15")
    page.keyboard.press("Enter")
    expect(console.card("Rules").locator(".problem")).to_contain_text("prize")
    expect(console.card("Rules").locator(".problem")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="See the lists").click()
    expect(console.card("With these rules")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("label", "text", "flag"),
    [
        ("Boost", "1 + margin", "--boost '1 + margin'"),
        ("Without", "moka pot", "--without P104"),
        ("Only", "P101", "--only P101"),
        ("Tagged", "tea", "--tagged tea"),
        ("Show", "price", "--show price"),
    ],
)
def test_what_is_typed_is_copied_with_no_enter(console, label, text, flag):
    page = console.page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    console.open("rules", "customer", "ada")
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Copy the command").click(delay=100)
    expect(page.locator("#notice")).to_contain_text("Copied.")
    assert flag in page.evaluate("navigator.clipboard.readText()")


def test_a_condition_can_be_corrected_in_place_and_back_undoes_it(console, server):
    page, ruled = console.page, console.card("With these rules")
    console.open("rules", "customer", "ben", query="boost=1 %2B margin&show=PRICE")
    for condition, words in (
        ("prize < 15", "prize"),
        ("price < 0", "Only where leaves nothing"),
        ("price < 15", "price"),
    ):
        page.get_by_label("Only where", exact=True).fill(condition)
        page.keyboard.press("Enter")
        console.settle()
        expect(ruled.locator(".region")).to_contain_text(words)
    rules = {"only_where": "price < 15", "boost": "1 + margin", "show": "price"}
    rows = server.get("/v1/users/ben/recommendations", **rules)["items"]
    assert console.listed("With these rules") == [row["item"] for row in rows]
    assert [float(text) for text in ruled.locator(".values b").all_inner_texts()] == [
        row["price"] for row in rows
    ]
    page.keyboard.type(" AND half typed")
    page.go_back()
    expect(page.get_by_label("Only where", exact=True)).to_have_value("price < 0")
    assert "half" not in page.url


def test_a_pin_that_another_rule_overrules_says_so(console):
    console.open("rules", "customer", "ada", query="pin=P101=1&pin=P104=2&without=P101")
    assert console.listed("With these rules")[1] == "P104"
    expect(console.page.locator(".caution")).to_have_text([re.compile("P101 is pinned, but")])


def test_the_form_has_every_rule_that_the_service_describes(console, server):
    described = server.get("/openapi.json")
    parameters = described["paths"]["/v1/users/{user}/recommendations"]["get"]["parameters"]
    parameters.append(
        {"name": "own_mood", "in": "query", "schema": {"type": "string", "enum": ["calm"]}}
    )
    console.page.route("**/openapi.json", lambda route: route.fulfill(json=described))
    console.open("rules", "customer", "ada", query="sold_within=soon")
    labels = {
        label.lower().replace(" ", "_")
        for label in console.card("Rules").locator("label").all_inner_texts()
    }
    assert {one["name"] for one in parameters} - labels == {"user", "n", "offset", "because"}
    expect(console.card("With these rules")).to_contain_text("Sold within must be")
    assert console.listed("With no rules") == server.items("ada")


@pytest.mark.skipif(
    not (shutil.which("bash") and shutil.which("curl")), reason="needs bash and curl"
)
@pytest.mark.parametrize(
    ("target", "who", "column"),
    [
        ("customer", ODD_USER, "item"),
        ("similar", ODD_ITEM, "similar"),
        ("together", "P101", "together"),
        ("popular", "", "item"),
    ],
)
def test_what_is_copied_gives_the_list_that_is_shown(console, server, cli, target, who, column):
    page, odd = console.page, "'; echo $HOME #&=@\\"
    console.open("rules", target, who, query="only_where=price > 1")
    hidden, unwanted, *_ = console.listed("With these rules")
    server.http.put(f"/v1/items/{hidden}", json={"hidden": True})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    console.open(
        "rules",
        target,
        who,
        query=f"without={quote(ODD_ITEM)}&without={quote(odd)}&only_where=title <> 'a' AND price > 1",
    )
    for label, text in (
        ("Without", unwanted),
        ("Length of the list", "4"),
    ):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
    shown = console.listed("With these rules")
    assert len(shown) == 4 and shown != console.listed("With no rules")

    def run(what):
        page.get_by_role("button", name=f"Copy the {what}").click()
        script = "tidewalk() { printf '%s\\0' \"$@\"; }; " + page.evaluate(
            "navigator.clipboard.readText()"
        )
        assert KEY not in script
        environment = {"PATH": os.environ["PATH"], "TIDEWALK_API_KEY": KEY}
        return subprocess.run(
            ["bash", "-c", script], env=environment, capture_output=True, check=True
        ).stdout.decode()

    words = run("command").split("\0")[:-1]
    requested = json.loads(run("request"))["items"]
    made = cli(*words).table[column].to_list()
    server.http.put(f"/v1/items/{hidden}", json={"hidden": False})
    assert {who or odd, odd} < set(words)
    assert "filled in" not in page.inner_text("main") or target != "popular"
    assert made == shown
    assert [row["item"] for row in requested] == shown


def test_a_new_shop_s_commands_need_no_log(chromium, cli, tmp_path):
    shop = ["--items", SHOP.with_name("products.csv"), "--store", tmp_path / "shop.db"]
    sales = [
        {"user": user, "item": item, "kind": "purchase", "order": user}
        for user in "abc"
        for item in ("P101", "P104")
    ]
    with Server(None, *shop, "--rebuild-every", "1s") as server:
        server.http.post("/v1/events", json={"events": sales})
        server.await_rebuild()
        console = Console(chromium[0], server.url)
        server.http.put("/v1/items/P102", json={"hidden": True})
        for verb in "similar", "together":
            console.open("rules", verb, "P101", query="only_where=price > 1&n=3")
            shown = console.listed("With these rules")
            ask = console.page.locator(".copyable code").first.inner_text()
            assert cli(*shlex.split(ask)[1:]).table[verb].to_list() == shown != []
        console.page.goto("about:blank")
