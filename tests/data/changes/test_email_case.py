"""An e-mail is one person's, however its letters are cased."""

import polars as pl
from serving import Service

import tidewalk as tw


def orders(*emails, day=1):
    time = f"2026-03-{day:02}"
    return pl.DataFrame(
        {"email": emails, "item": [f"i{k}" for k in range(len(emails))], "time": time}
    )


def test_spellings_of_an_email_are_one_user_and_other_ids_keep_their_case():
    fitted = tw.Popular().fit(orders("Ann@x.org", "ann@x.org", "Bob@x.org", "cy", "Cy"))
    later = fitted.update(orders("ANN@x.org", "bob@x.org", day=2))
    assert later.events.users.values.to_list() == ["Bob@x.org", "Cy", "ann@x.org", "cy"]


def test_an_erasure_finds_an_email_in_any_case(cli):
    orders("ann@x.org", "Bob@x.org", "cy@x.org").write_csv("log.csv")
    cli("fit", "log.csv", "-m", "popular", "-o", "m.tidewalk")
    told = cli("remove", "m.tidewalk", "--user", "Ann@X.org", "--user", "bob@x.org")
    assert "had no events" not in told.err
    assert tw.load("m.tidewalk").update("log.csv").events.users.values.to_list() == ["cy@x.org"]


def test_so_does_the_services(tmp_path):
    orders("ann@x.org", "cy@x.org").write_csv(tmp_path / "log.csv")
    with Service(tmp_path / "log.csv") as service:
        service.send(("ANN@x.org", "i1", "2026-03-02T00:00:00"))
        service.erase("Ann@x.org")
        assert service.history("ann@x.org") == service.history("ANN@x.org") == []
        assert service.history("cy@x.org") == ["i1"]
