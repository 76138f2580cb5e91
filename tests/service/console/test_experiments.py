"""Starting an experiment in the console, reading its verdict and keeping an arm."""

import pytest
from consoles import MARKUP, expect

PATH, SAVED = "/v1/placements/aisle", {"list": "recommend", "n": 5, "max_alike": 2}


@pytest.fixture(autouse=True)
def aisle(server):
    assert server.http.put(PATH, json=SAVED).is_success
    yield
    for name in server.get("/v1/experiments")["experiments"]:
        server.http.delete(f"/v1/experiments/{name}")
    server.http.delete(PATH)


def test_a_change_is_tested_kept_and_undone(console, server):
    page, dialog = console.page, console.page.get_by_role("dialog")
    console.open("placements", "aisle", query='changes={"boost":"1 %2B margin","max_alike":null}')
    page.get_by_role("button", name="Test it first").click()
    expect(dialog).to_contain_text("Boost by 1 + margin“Max alike” is off")
    dialog.get_by_label("Name").fill("margin")
    dialog.get_by_label("Who gets the change").select_option("20%")
    dialog.get_by_role("button", name="Start").click()
    expect(page.locator(".verdict")).to_contain_text("nobody has had a list")
    assert server.get("/v1/experiments/margin")["arms"] == {
        "A": {"share": 0.8},
        "B": {"boost": "1 + margin", "max_alike": None, "share": 0.2},
    }
    assert server.get(PATH) == SAVED

    console.open("placements", query="customer=ada")
    expect(console.card("aisle")).to_contain_text("Under test in margin")
    server.http.post("/v1/pages", json={"placements": ["aisle"], "user": "ben"})
    console.open("experiments")
    expect(console.card("margin")).to_contain_text("none of its 1 person")

    page.get_by_role("link", name="margin").click()
    page.get_by_role("button", name="Keep B").click()
    expect(dialog).to_contain_text("no clear winner")
    dialog.get_by_role("button", name="Keep it").click()
    expect(console.card("Verdict")).to_contain_text("The arm B was kept")
    assert server.get(PATH) == {"list": "recommend", "n": 5, "boost": "1 + margin"}
    console.card("Verdict").get_by_role("link", name="aisle").click()
    page.get_by_role("button", name="Undo last save").click()
    expect(page.locator("#notice")).to_contain_text("undone")
    assert server.get(PATH) == SAVED


def test_a_new_experiment_never_replaces_another(console, server):
    page, dialog = console.page, console.page.get_by_role("dialog")
    other = {"placement": "home", "arms": {"a": {}, "b": {"n": 3}}}
    server.http.put("/v1/experiments/taken", json=other)
    console.open("placements", "aisle", query='changes={"n":4}')
    page.get_by_role("button", name="Test it first").click()
    dialog.get_by_label("Name").fill("taken")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_have_text("Another experiment has that name.")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Test it first")).to_be_focused()
    assert server.get("/v1/experiments/taken")["placement"] == "home"


def test_a_winner_is_shown_with_its_range_on_a_phone(console, server):
    page, path = console.page, "/v1/experiments/length"
    server.http.put(path, json={"placement": "aisle", "arms": {"5": {}, "3": {"n": 3}}})
    won = server.get(path) | {"winner": "3", "verdict": f"3 wins. {MARKUP}"}
    for row in won["rows"]:
        row |= {"mean": 0.25} | (
            {"lift": 0.12, "low": 0.02, "high": 0.3} if row["arm"] == "3" else {}
        )
    page.route(f"**{path}", lambda route: route.fulfill(json=won), times=1)
    page.set_viewport_size({"width": 320, "height": 640})
    console.open("experiments", "length")
    expect(page.locator(".verdict")).to_have_text(won["verdict"])
    expect(console.card("People who bought").locator("tbody tr")).to_have_text(
        ["525%the control", "325%+12%likely +2% to +30%"]
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    console.card("Verdict").get_by_role("button", name="Keep the winner").click()
    page.get_by_role("button", name="Keep it").click()
    expect(console.card("Verdict")).to_contain_text("Ended")
    assert server.get(PATH)["n"] == 3


def test_a_name_is_typed_with_spaces(console, server):
    page = console.page
    console.open("placements", "aisle", query='changes={"n":4}')
    page.get_by_role("button", name="Test it first").click()
    page.get_by_role("dialog").get_by_label("Name").fill("A list")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    page.keyboard.type(" very short")
    page.keyboard.press("Enter")
    expect(page.locator("main h1")).to_have_text("A-very-short-list")
    expect(console.card("Verdict").get_by_role("button")).to_have_text(["End it"])
