"""What an output may replace, and what it must leave as it is."""

import gzip
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from databases import execute
from support import SHOP

import tidewalk as tw
from tidewalk.io.store.store import Store
from tidewalk.io.write.existing import Content, existing_at
from tidewalk.io.write.shapes import are_results

LOG = pl.read_csv(SHOP, try_parse_dates=True).head(200)
POPULAR = SHOP, "-m", "popular"
# Each writer, and an ending that it takes.
WRITERS = [
    (["fit", *POPULAR, "-o"], "zip"),
    (["update", "m", SHOP, "-o"], "tidewalk"),
    (["remove", "m", "--user", "ada", "-o"], "dat"),
    (["recommend", *POPULAR, "-o"], "csv"),
    (["recommend", *POPULAR, "--holdout", "9%", "--holdout-file"], "json"),
    (["audience", "m", "P101", "--holdout", "9%", "--holdout-lists"], "xlsx"),
    (["describe", "m", "-o"], "parquet"),
    (["evaluate", *POPULAR, "--report"], "db"),
    (["tune", SHOP, "-m", "bip", "--report"], "html"),
    (["explain", "m", "ada", "--draw"], "svg"),
    (["graph", SHOP, "-m", "bip", "-o"], "png"),
    (["graph", SHOP, "-m", "bip", "-o"], "graphml"),
]


@pytest.fixture
def model(cli, shop):
    tw.Popular().fit(shop).save("m")


def make_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE customers (name)")


def is_kept(cli, path, *arguments):
    """Whether the command is refused before any work, and the file is as it was."""
    before = Path(path).read_bytes()
    run = cli(*arguments)
    return run.refuses() and "Read " not in run.err and Path(path).read_bytes() == before


@pytest.mark.parametrize(("command", "ending"), WRITERS)
def test_no_command_replaces_a_log_or_a_database(cli, model, command, ending):
    LOG.write_csv(f"log.{ending}")
    make_database(f"shop.{ending}")
    Path(f"link.{ending}").symlink_to(f"shop.{ending}")
    for name in "log", "shop", "link":
        assert is_kept(cli, f"{name}.{ending}", *command, f"{name}.{ending}")


def test_nor_does_python(shop, tmp_path):
    fitted, result = tw.Popular().fit(shop), tw.evaluate("popular", shop, last=1, baselines=False)
    for write, ending in (
        (fitted.save, "db"),
        (result.report, "html"),
        (fitted.write_parts, "parquet"),
        (lambda path: tw.write(fitted.recommend(), path), "csv"),
    ):
        for make in LOG.write_csv, make_database:
            make(path := tmp_path / f"{make.__name__}.{ending}")
            before = path.read_bytes()
            with pytest.raises(tw.DataError, match="is not replaced"):
                write(path)
            assert path.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "user,item,day\nann,tea,3\n",
        "user,item,score,time\nann,tea,5,1\n",
        "Report of all orders\n\nKunde;Artikel;Wann\nA;Tee;31.01.2024\nB;Tee;01.02.2024\n",
        'a,b,c\nx,y,"Sept 5, 2024"\n',
        "顧客,商品,日時\nA,茶,2024年1月31日\n",
        "196\t242\t3\t881250949\n",
        "ann::tea::1704067200000\n",
        "1 2 3\n",
        "wer,was,wann\nann,tea,1\nben,jam,2\n",
        "ann,tea\nben,jam\n",
        "ann tea jam bun\nben tea\n",
        "sku,title,price\n1,Tea,2.50\n",
        '{"wer": "ann", "was": "tea"}\n',
        '{"orders": [{"wer": "ann", "was": "tea", "wann": 1}]}',
        '{"wer": "ann", "was": "tea", "wann": "2024-01-31T10:00:00Z"}\n',
        '[\n {"userId": 1, "lines": [{"sku": "a"}], "ts": 5}]',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_is_known_in_any_layout(tmp_path, text, encoding):
    if encoding == "utf-16" and "年" in text:
        text = text.replace("年", "/").replace("月", "/")
    (tmp_path / "x").write_text(text, encoding)
    assert existing_at(tmp_path / "x").content is Content.TABLE


def test_a_log_is_kept_in_any_format(cli, model):
    LOG.write_parquet("parquet")
    LOG.write_ipc("arrow")
    LOG.write_ndjson("lines")
    tw.write(LOG, "log.xlsx")
    Path("gzip").write_bytes(gzip.compress(SHOP.read_bytes()))
    Path("cut").write_bytes(Path("parquet").read_bytes()[:-99])
    with zipfile.ZipFile("zip", "w") as archive:
        archive.write(SHOP)
    tw.write(LOG, "duckdb:///duck", to_table="orders")
    for name in "parquet", "arrow", "lines", "gzip", "cut", "zip", "duck":
        assert is_kept(cli, name, "fit", *POPULAR, "-o", name), name
    assert is_kept(cli, "log.xlsx", "describe", SHOP, "-o", "log.xlsx")
    assert is_kept(cli, "m", "evaluate", SHOP, "--report", "m")


def test_a_store_is_kept_with_its_companion_files(cli):
    with Store("shop.csv.events.db") as store:
        with store.writing() as writer:
            writer.describe({"tea": {"title": "Tea"}})
        for name in (f"shop.csv.events.db{end}" for end in ("", "-wal", "-shm", "-turn")):
            Path(name).touch()
            assert is_kept(cli, name, "fit", *POPULAR, "-o", name)
    backup = "backup", "--store", "shop.csv.events.db", "-o"
    for name in "shop.csv.events.db-wal", "shop.csv.events.db-journal":
        assert cli(*backup, name).refuses("a part of a database")
    assert cli(*backup, "copy.db").status == cli(*backup, "copy.db").status == 0
    assert cli("fit", *POPULAR, "-o", "next.csv.events.db").refuses("the name of a store")


def test_a_stores_tables_are_kept(cli, url):
    Store(url).close()
    output = "-o", url, "--to-table", "tidewalk_events", "--replace-table"
    assert cli("recommend", *POPULAR, *output).refuses("belongs to a store")


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet", "jsonl", "json", "xlsx"])
def test_last_nights_outputs_are_replaced(cli, ending):
    """They have users, items and times, as a log does."""
    Path("items.csv").write_text("item,date\nP101,2024-01-31\n")
    lists = "recommend", "--for", "ada", "--because", "--items", "items.csv", "--show", "date"
    for command, *rest in lists, ("explain", "ada"), ("graph",), ("describe",), lists:
        model = ["-m", "bip"] * (command != "describe")
        run = cli(command, SHOP, *rest, *model, "-o", f"out.{ending}")
        assert run.status == 0, run.err


@pytest.mark.parametrize(
    "text", ["ada\nben\n", "sku\nP101\n", "user\nada\n", '["ada", "ben", "cy"]']
)
def test_a_list_of_ids_is_kept(cli, model, text):
    Path("ids.csv").write_text(text)
    for command in (
        ["recommend", "m", "-o"],
        ["recommend", "m", "--holdout", "9%", "--holdout-lists"],
    ):
        assert is_kept(cli, "ids.csv", *command, "ids.csv")
    with pytest.raises(tw.DataError, match="is not replaced"):
        tw.write(tw.load("m").recommend(), "ids.csv")


@pytest.mark.parametrize("ending", ["csv", "parquet", "json", "xlsx"])
def test_only_a_control_group_replaces_one(cli, model, ending):
    name = f"group.{ending}"
    command = "recommend", "m", "--holdout", "20%", "--holdout-file", name
    assert cli(*command).status == cli(*command).status == 0
    tw.write(pl.DataFrame({"user": ["ada"]}), name)
    assert is_kept(cli, name, "recommend", "m", "-o", name)


def test_other_named_files_are_replaced(cli, model):
    for name, text in {
        "a.csv": "old",
        "b.csv": "[]\n",
        "c.csv": "",
    }.items():
        Path(name).write_text(text)
        assert cli("recommend", "m", "-o", name).status == 0
        assert are_results(pl.read_csv(name).columns)
    for _ in range(2):
        assert cli("fit", *POPULAR, "-o", "m").status == 0
        assert cli("evaluate", *POPULAR, "--last", "1", "--report", "a.html").status == 0
        assert cli("explain", SHOP, "ada", "-m", "bip", "--draw", "a.pdf").status == 0


def test_a_program_may_export_its_log_again_unless_a_column_is_lost(tmp_path):
    path = tmp_path / "orders.parquet"
    for rows in LOG, LOG.head(3), LOG.with_columns(more=1):
        tw.write(rows, path)
    with pytest.raises(tw.DataError, match="is a log"):
        tw.write(LOG, path)
    with pytest.raises(tw.DataError, match="also an input"):
        tw.write(pl.read_parquet(path).head(1), path, like=tw.read(path))


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet", "jsonl", "json", "xlsx"])
def test_a_program_may_write_any_table_again(tmp_path, ending):
    tables = [
        pl.DataFrame({"full name": ["Ann Lee", "Ben Day"]}),
        pl.DataFrame({"größe; cm": [1, 2], 'the "best", or not': "x", "b|c": None}),
    ]
    if ending in ("parquet", "jsonl", "json"):
        tables.append(pl.DataFrame({"user": ["ann"], "items": [[{"sku": "tea", "n": 1}]]}))
    for k, rows in enumerate(tables):
        for _ in range(2):
            tw.write(rows, path := tmp_path / f"{k}.{ending}")
    with pytest.raises(tw.DataError, match="is not replaced"):
        tw.write(LOG, path)


def test_what_a_config_file_names_for_any_command_is_kept(cli, model):
    for name in "shop.csv", "more.csv", "items.csv":
        Path(name).write_text("<a/>")  # so that only its name can save it
    Path("c.toml").write_text(
        "source = 'shop.csv'\nmodel = 'popular'\n"
        "[update]\nsource = ['mo*.csv', 'gone.csv']\n[serve]\nsource = 'm'\nitems = 'items.csv'\n"
        "[lift]\nlists = 'lists.csv'"
    )
    for name in "shop.csv", "more.csv", "items.csv":
        assert is_kept(cli, name, "recommend", "m", "--config", "c.toml", "-o", name)
    for _ in range(2):
        assert cli("recommend", "m", "--config", "c.toml", "-o", "lists.csv").status == 0
        assert cli("fit", SHOP, "--config", "c.toml", "-o", "m").status == 0


def test_a_log_with_no_usual_names_or_times_is_kept(cli):
    Path("log.csv").write_text("wer,was,wann\nann,tea,1\nben,jam,2\n")
    columns = "--user-col", "wer", "--item-col", "was", "--time-col", "wann", "--time-unit", "d"
    assert cli("fit", "log.csv", *columns, "-m", "popular", "-o", "m").status == 0
    for source in ["m"], POPULAR:
        assert is_kept(cli, "log.csv", "recommend", *source, "-o", "log.csv")
    with pytest.raises(tw.DataError, match="is a log"):
        tw.write(tw.load("m").recommend(), "log.csv", like=tw.load("m"))


@pytest.mark.parametrize(
    ("output", "default"), [([], "holdout.csv"), (["-o", "a.parquet"], "a.holdout.csv")]
)
def test_a_default_name_replaces_only_a_control_group(cli, model, output, default):
    command = "recommend", "m", "--holdout", "20%", *output
    for text in "user,churned\nann,1\n", "notes", "user,item,rank,score\n":
        Path(default).write_text(text)
        assert is_kept(cli, default, *command)
    assert cli(*command, "--holdout-file", default).status == cli(*command).status == 0
    assert is_kept(cli, default, *command, "--for-file", default)


def test_a_folder_of_lists_replaces_no_folder_of_events(shop, tmp_path):
    fitted = tw.Popular().fit(shop)
    for _ in range(2):
        fitted.write_parts(tmp_path / "lists")
    LOG.write_parquet(tmp_path / "log" / "part-00000.parquet", mkdir=True)
    with pytest.raises(tw.DataError, match="is a log"):
        fitted.write_parts(tmp_path / "log")


def test_lists_replace_no_table_that_write_made_for_other_rows(cli, database):
    tables = {
        "orders": LOG,
        "plain": LOG.select(user="customer", item="product_id", time="order_date"),
        "products": LOG.select(item="product_id", title="product_name"),
        "lists_holdout": LOG.select(user="customer", country=pl.lit("DE")),
    }
    for name, rows in tables.items():
        for _ in range(2):
            tw.write(rows, database, to_table=name)
    assert cli("fit", database, "--table", "orders", "-m", "popular", "-o", "m").status == 0
    command, fitted = ("recommend", "m", "-o", database, "--to-table"), tw.load("m")
    for name in tables:
        assert cli(*command, name).refuses("left as it is")
        with pytest.raises(tw.DataError, match="another kind of rows"):
            tw.write(fitted.recommend("ada"), database, to_table=name)
    assert cli(*command, "orders", "--replace-table").refuses("was fitted on")
    assert cli(*command, "lists", "--holdout", "9%", "--replace-table").refuses("--holdout-file")
    for name in tables:
        assert execute(database, f"SELECT count(*) FROM {name}") == [(len(LOG),)]
    assert cli(*command, "plain", "--replace-table").status == cli(*command, "plain").status == 0


def test_other_rows_do_not_hide_in_a_table_of_results(database):
    lists = pl.DataFrame({"user": ["ann"], "item": "tea", "rank": 1, "score": 0.5})
    log = pl.DataFrame({"user": ["ann"], "item": "jam", "time": "2024-01-01"})
    tw.write(lists, database, to_table="lists")
    for rows in LOG, log, pl.DataFrame({"sku": ["tea"], "price": 3}):
        with pytest.raises(tw.DataError, match="another kind of rows"):
            tw.write(rows, database, to_table="lists")
    tw.write(lists.select("item", "user", note=1), database, to_table="lists")
    tw.write(log, database, to_table="lists", replace_table=True)
    with pytest.raises(tw.DataError, match="another kind of rows"):
        tw.write(lists, database, to_table="lists")
    assert execute(database, "SELECT item FROM lists") == [("jam",)]


def test_a_database_with_no_table_named_asks_for_one(cli):
    assert cli("recommend", SHOP, "-o", "shop.db").refuses("--to-table")


def test_a_backup_that_has_gained_a_table_is_not_replaced(cli):
    Store(Path("store.db")).close()
    command = "backup", "--store", "store.db", "-o", "monday.db"
    assert cli(*command).status == cli(*command).status == 0
    tw.write(LOG, "monday.db", to_table="orders")
    assert cli(*command).refuses("not an earlier backup")


def test_columns_that_an_owner_adds_leave_a_table_its_kind(cli, model, database):
    command = "recommend", "m", "--holdout", "20%", "-o", database, "--to-table", "lists"
    assert cli(*command).status == 0
    made = "ADD COLUMN created_at TIMESTAMP DEFAULT '2024-01-01 00:00:00'"
    execute(database, f"ALTER TABLE lists {made}", f"ALTER TABLE lists_holdout {made}")
    assert cli(*command).status == 0


@pytest.mark.parametrize("backend", ["sqlite", "duckdb"])
def test_a_table_goes_to_no_file_of_another_kind(cli, backend):
    shutil.copy(SHOP, "log.csv")
    output = "-o", f"{backend}:///log.csv?table=lists"
    assert is_kept(cli, "log.csv", "recommend", *POPULAR, *output)
