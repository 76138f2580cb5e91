"""Seeing, changing, saving and undoing placements in the console."""

import json
import re
from urllib.parse import quote

import pytest
from consoles import expect

PATH, SAVED = "/v1/placements/shelf", {"list": "recommend", "n": 5, "only_where": ["price > 5"]}


@pytest.fixture(autouse=True)
def shelf(server):
    assert server.http.put(PATH, json=SAVED).is_success
    yield
    server.http.delete(PATH)


def shown(server, placement, **page):
    body = {"placements": [placement], "record": False, **page}
    lists = server.http.post("/v1/pages", json=body).json()["lists"]
    return [row["item"] for row in lists[0]["items"]]


def edit(console, **changes):
    console.open("placements", "shelf", query=f"customer=ada&changes={quote(json.dumps(changes))}")


def test_each_is_seen_for_a_chosen_customer_and_product(console, server):
    page = console.page
    console.open("placements")
    page.get_by_label("Customer", exact=True).fill("ada")
    page.keyboard.press("Enter")
    page.wait_for_url("**customer=ada*")
    console.settle()
    page.get_by_label("Product on the page").fill("moka pot")
    page.keyboard.press("Tab")
    expect(page.locator(".picked")).to_have_text("Moka pot")
    assert console.listed("shelf") == shown(server, "shelf", user="ada")
    assert console.listed("product") == shown(server, "product", user="ada", items=["P104"])
    page.get_by_label("Shown to").select_option("A new visitor")
    assert console.listed("shelf") == shown(server, "shelf") != shown(server, "shelf", user="ada")


def test_a_pin_and_a_quota_are_previewed_saved_and_undone_by_keyboard(console, server):
    page, before = console.page, shown(server, "shelf", user="ada")
    edit(console)
    console.tab_to("Pin")
    page.keyboard.type("P150\n")
    expect(page.get_by_label("Place of P150")).to_have_value("1")
    console.tab_to("+ Add a quota")
    page.keyboard.press("Enter")
    for text in "category", "", "tea":
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    previewed = console.listed("With your changes")
    assert previewed[0] == "P150" and console.listed("As saved") == before
    assert server.get(PATH) == SAVED
    console.tab_to("Save")
    page.keyboard.press("Enter")
    expect(page.locator(".action-bar b")).to_have_text("Saved")
    assert server.get(PATH) == SAVED | {"pin": ["P150=1"], "quota": ["2: category = 'tea'"]}
    assert shown(server, "shelf", user="ada") == previewed
    page.reload()
    page.get_by_role("button", name="Undo last save").click()
    expect(page.locator("#notice")).to_contain_text("undone")
    assert (console.listed("As saved"), server.get(PATH)) == (before, SAVED)


def test_a_colleagues_change_outlasts_a_save_and_an_undo(console, server):
    page = console.page
    edit(console, only_where=None)
    server.http.put(PATH, json=SAVED | {"n": 3})
    page.get_by_label("Boost", exact=True).fill("1 + margin")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".action-bar b")).to_have_text("Saved")
    assert server.get(PATH) == {"list": "recommend", "n": 3, "boost": "1 + margin"}
    server.http.put(PATH, json=SAVED | {"n": 4})
    page.get_by_role("button", name="Undo last save").click()
    expect(page.locator("#notice")).to_contain_text("refused. It has been changed")
    assert server.get(PATH)["n"] == 4


def test_inherited_rules_are_shown_and_not_saved_as_its_own(console, server):
    page = console.page
    server.http.put(PATH, json=SAVED | {"max_alike": False})
    inherited = {"only_where": ["stock > 0"], "max_alike": 1}
    answer = server.get("/v1/placements") | {"inherited": inherited}
    page.route("**/v1/placements", lambda route: route.fulfill(json=answer), times=1)
    edit(console, n=7)
    expect(page.get_by_text("From the config file")).to_have_text(re.compile("stock.* 0$"))
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".action-bar b")).to_have_text("Saved")
    assert server.get(PATH) == SAVED | {"n": 7, "max_alike": False}


def test_a_broken_or_incomplete_rule_is_not_saved(console, server):
    page, save = console.page, console.page.get_by_role("button", name="Save", exact=True)
    edit(console, boost="prize")
    save.click()
    expect(page.locator("#notice")).to_contain_text("refused. Boost names 'prize'")
    page.get_by_role("button", name="Discard").click()
    console.settle()
    page.get_by_role("button", name="Add a condition").click()
    save.click()
    expect(page.locator("#notice")).to_contain_text("A rule is not complete")
    assert server.get(PATH) == SAVED


def test_a_failed_or_slow_save_loses_no_change(console, server):
    page, save = console.page, console.page.get_by_role("button", name="Save", exact=True)
    edit(console, n=7)
    page.route(f"**{PATH}", lambda route: route.abort(), times=1)
    save.click()
    expect(page.locator("#notice")).to_contain_text("cannot be reached")
    held = console.hold(PATH)
    save.click()
    console.await_held(held)
    page.get_by_label("Length of the list").fill("9")
    page.keyboard.press("Enter")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#notice")).to_contain_text("Saved.")
    assert (len(console.listed("As saved")), len(console.listed("With your changes"))) == (7, 9)


def test_a_placement_is_made_deleted_and_brought_back(console, server):
    page = console.page
    server.http.delete(PATH)
    console.open("placements")
    page.get_by_role("button", name="New placement").click()
    page.keyboard.type("shelf\n")
    page.get_by_label("What it lists").select_option("popular")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("#notice")).to_contain_text("Deleted.")
    assert server.http.get(PATH).status_code == 404
    page.get_by_role("button", name="Undo deleting").click()
    expect(page.locator("#notice")).to_contain_text("undone")
    assert server.get(PATH) == {"list": "popular"}


def test_a_save_that_lacks_a_value_shows_the_whole_rule(console):
    page = console.page
    console.open("placements", "home", query='changes={"n":4}')
    page.get_by_role("button", name="+ Add a condition").click()
    expect(page.get_by_label("Value")).to_have_attribute("placeholder", re.compile("mostly 0 to"))
    page.get_by_label("Max alike").focus()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_label("Value")).to_be_focused()
    expect(page.get_by_label("Attribute")).to_be_in_viewport(ratio=1)
