"""The report, as a browser shows it."""

from pathlib import Path

import browser
from support import SHOP

import tidewalk as tw

SCRIPT = "<script>alert(1)</script>"


def test_the_report_works_offline_and_keeps_text_as_text(cli):
    Path("log.csv").write_text(
        SHOP.read_text().replace("Espresso beans", SCRIPT).replace("P101", "<img src=x>")
    )
    finished = cli("tune", "log.csv", "-m", "bip", "--trials", 5, "--report", "report.html")
    with browser.page() as (page, seen):
        page.goto(Path("report.html").resolve().as_uri())
        assert page.inner_text("#verdict") in finished.err
        assert SCRIPT in page.inner_text("#top-items")
        assert "half_life" in page.inner_text("#ranges")
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        )
    assert [kind for kind, what in seen if not what.startswith(("file:", "data:"))] == []


def test_the_figures_are_there_for_notebooks(shop):
    result = tw.evaluate("bip", shop, last=1)
    figures = result.figures()
    assert list(figures) == ["models", "over_time", "events"]
    assert [bar.get_width() for bar in figures["models"].axes[0].patches] == result.ranking[
        "value"
    ].to_list()
