"""The command line: output, safety, configuration and the process itself."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from support import ROOT, SHOP, frame, log

import tidewalk as tw
from tidewalk.cli.flags import COMMANDS
from tidewalk.runtime.context import thread_count

TIDEWALK = [sys.executable, "-m", "tidewalk"]
HOSTILE = [
    "=1+1",
    "+A1*2",
    "@SUM(A1)",
    "-5",
    "-a_b.c",
    "\x1b[31m[bold]x",
    "http://x.example",
    "007",
]


@pytest.fixture
def hostile(cli):
    rows = {"user": ["ann"] + ["bob"] * 9, "item": ["tea", "tea", *HOSTILE], "time": 1_700_000_000}
    pl.DataFrame(rows).write_parquet("log.parquet")
    return ["recommend", "log.parquet", "-m", "bip"]


def test_lists_equal_the_librarys(cli, shop):
    Path("users.txt").write_text("\ufeffben\r\n\r\nstranger\r\n")
    finished = cli(
        "recommend",
        SHOP,
        "-m",
        "lsg",
        "--for",
        "ada",
        "--for-file",
        "users.txt",
        "--without",
        "P101",
        "-n",
        3,
    )
    expected = tw.LSG().fit(shop).recommend(["ada", "ben", "stranger"], 3, without="P101")
    assert finished.out == expected.write_csv()
    assert "'stranger', are not in the log" in finished.err


def test_csv_guards_formulas_and_other_formats_are_exact(cli, hostile):
    finished = cli(*hostile)
    assert set(finished.table["item"]) == {"'=1+1", "'+A1*2", "'@SUM(A1)", *HOSTILE[3:]}
    assert "3 cells" in finished.err
    for name, read in {
        "a.parquet": pl.read_parquet,
        "a.jsonl": pl.read_ndjson,
        "a.json": pl.read_json,
    }.items():
        cli(*hostile, "-o", name)
        assert set(read(name)["item"]) == set(HOSTILE)
    cli(*hostile, "-o", "a.xlsx")
    cells = openpyxl.load_workbook("a.xlsx").active["B"][1:]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert {"=1+1", "007"} <= {cell.value for cell in cells}


def test_ids_cannot_act_on_a_terminal(cli, hostile, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    for arguments in (
        hostile,
        ["describe", "log.parquet"],
        ["explain", "log.parquet", "ann", "-m", "bip"],
    ):
        out = cli(*arguments).out
        assert "\x1b[31m" not in out
        assert r"\x1b[31m[bold]" in out


def test_outputs_never_replace_inputs(cli):
    shutil.copy(SHOP, "log.csv")
    Path("link.csv").symlink_to("log.csv")
    Path("old.csv").write_text("user,item\n")
    for arguments in (
        ["log.csv", "-o", "log.csv"],
        ["l*g.csv", "-o", "./link.csv"],
        [SHOP, "--without-pairs", "old.csv", "-o", "old.csv"],
    ):
        assert cli("recommend", *arguments).refuses("also an input")
    assert cli("evaluate", "log.csv", "--report", "log.csv").refuses("also an input")
    assert cli("fit", "log.csv", "-o", "log.csv").refuses("also an input")
    assert Path("log.csv").read_bytes() == SHOP.read_bytes()


def test_a_failure_leaves_the_old_output(cli):
    Path("out.csv").write_text(old := "user,item,rank,score")
    assert cli("recommend", SHOP, "-m", "bip", "--offset", -1, "-o", "out.csv").refuses("offset")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", old)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "x.txt"], ".parquet"),
        (["-o", "no/x.csv"], "folder"),
        (["--bogus"], "--bogus"),
        (["-n", "x"], "-n"),
        (["-n", 0], "n must"),
        (["--threads", 0], "threads"),
        (["-m", "lgs"], "mean lsg"),
        (["--at", "soon"], "--at"),
        (["--at", "1999-01-01"], "No events are left"),
        (["--for-file", "none"], "Cannot read"),
        (["--min-rating", 3], "--rating-col"),
        (["-m", "bip", "--model", "lsg"], "takes one --model"),
        (["-o", "a.csv", "-o", "b.csv"], "takes one --output"),
        (["--at=2026-01-01", "--at=2026-02-01"], "takes one --at"),
        (["--strength-col", "category", "--strengths", "tea=1,Tea=2"], "two strengths"),
    ],
)
def test_bad_arguments(cli, arguments, words):
    assert cli("recommend", SHOP, *arguments).refuses(words)


def test_repeated_options_keep_every_value(cli):
    for name, user, item in (("a", "ada", "P101"), ("b", "ben", "P102")):
        Path(f"{name}.txt").write_text(user)
        Path(f"{name}.csv").write_text(f"item,title\n{item},{name}\n")
    flags = "--for-file a.txt --for-file b.txt --items a.csv --items b.csv --repeats -m popular"
    wheres = ["--where", "item >= 'P101'", "--where", "item <= 'P102'"]
    listed = cli("recommend", SHOP, *flags.split(), *wheres).table
    assert sorted(listed["user"] + listed["title"]) == ["adaa", "adab", "bena", "benb"]
    ranges = ["--range", "damping=0.1", "--range", "damping=0.2"]
    assert cli("tune", SHOP, "-m", "bip", *ranges).refuses("one --range")
    Path("twice.toml").write_text("m = 'bip'\nmodel = 'lsg'")
    assert cli("recommend", SHOP, "--config", "twice.toml").refuses("twice")


def test_threads_are_capped_at_the_cores(cli, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    assert cli("describe", SHOP, "--threads", 999).status == 0
    assert "999" not in os.environ.values()
    with tw.using(threads=999):
        assert 1 <= thread_count() <= os.cpu_count()


def test_help_covers_every_command_model_and_setting(cli):
    overview = cli("--help").out
    for name in COMMANDS:
        assert name in overview
        assert cli(name, "--help").status == 0
    assert all(
        word in cli("recommend", "--help-all").out
        for word in ("lsg:", "back_weight", "half_life", "--where")
    )


@pytest.mark.parametrize("option", ["--help", "--help-all"])
def test_help_cuts_no_word_however_narrow_the_terminal(cli, monkeypatch, option):
    for command in [], *([name] for name in COMMANDS):
        words = []
        for columns in 60, 80, 120:
            monkeypatch.setenv("COLUMNS", str(columns))
            text = cli(*command, option).out
            assert max(map(len, text.splitlines())) <= columns
            assert "…" not in text
            words.append(text.split())
        assert words[0] == words[1] == words[2]


def test_the_usual_help_names_every_option_and_describes_the_everyday_ones(cli):
    brief, whole = (cli("recommend", option).out for option in ("--help", "--help-all"))
    for flag in COMMANDS["recommend"].flags:
        assert (
            flag.name in ("source", "n", "for_users") or f"--{flag.name.replace('_', '-')}" in brief
        )
    assert "--help-all" in brief and "back_weight" not in brief
    assert "Skip this" in whole and "Skip this" not in brief
    assert len(brief.splitlines()) < len(whole.splitlines()) / 3


def test_options_from_a_file_yield_to_flags(cli):
    Path("shop.toml").write_text(
        f"source = '{SHOP}'\nmodel = 'bip'\nn = 2\nrepeats = true\nwindows = 3\nat = 2026-01-01\n"
        "[recommend]\nfor = 'ada'\nwithout = ['P101', 'P102']\n"
    )
    flags = [
        SHOP,
        "-m",
        "bip",
        "--for",
        "ada",
        "--without",
        "P101",
        "--without",
        "P102",
        "--at",
        "2026-01-01",
    ]
    assert cli("recommend", "--config", "shop.toml").table.equals(
        cli("recommend", *flags, "-n", 2, "--repeats").table
    )
    assert (
        cli("recommend", "--config", "shop.toml", "-n", 5, "--no-repeats").out
        == cli("recommend", *flags, "-n", 5).out
    )
    assert cli("update", "model", "--config", "shop.toml").refuses("EVENTS")
    assert "of 3" in cli("evaluate", "--config", "shop.toml").err
    Path("shop.toml").write_text("max-alik = 2")
    assert cli("recommend", SHOP, "--config", "shop.toml").refuses("max_alike")


def test_saved_models_through_every_command(cli):
    Path("old.txt").write_text("ann;tea;5;13/01/2024\nbob;tea;5;14/01/2024\nbob;pot;4;15/01/2024\n")
    Path("new.txt").write_text("cy;tea;5;01/02/2024\ncy;jam;5;01/02/2024\ncy;bad;1;01/02/2024\n")
    Path("named.csv").write_text("time,rating,item,user\n2024-02-02,5,jam,di\n")
    layout = ["--columns", "user,item,rating,time", "--min-rating", 3, "--time-format", "%d/%m/%Y"]
    assert cli("fit", "old.txt", *layout, "-m", "bip", "-o", "m.bin").status == 0
    assert set(cli("recommend", "m.bin", "--for", "cy", "--newer", "new.txt").table["item"]) == {
        "pot"
    }
    assert cli("update", "m.bin", "new.txt").status == 0
    assert cli("recommend", "m.bin").table.equals(
        cli("recommend", "old.txt", "new.txt", *layout, "-m", "bip").table
    )
    assert cli("update", "m.bin", "named.csv", "--min-user-events", 5).status == 0
    assert cli("recommend", "m.bin", "--for", "ann", "--at", "2024-01-20").table[
        "item"
    ].to_list() == ["pot"]
    assert cli("recommend", "m.bin", "--visitor", "pot", "-n", 1).table["item"].to_list() == ["tea"]
    assert cli("similar", "m.bin", "pot", "-n", 1).table["similar"].to_list() == ["tea"]
    assert cli("audience", "m.bin", "pot").table["user"].sort().to_list() == ["ann", "cy", "di"]
    assert (
        cli("explain", "m.bin", "ann", "pot").table["reason"][0]
        == "because of tea, on 13 January, through another user"
    )
    assert float(cli("score", "m.bin", "named.csv").table["score"][0]) > 0
    assert cli("remove", "m.bin", "--user", "bob").status == 0
    assert cli("similar", "m.bin", "pot").refuses("'pot' has no events")


def test_a_closed_pipe_ends_quietly():
    command = [*TIDEWALK, "recommend", SHOP, "-m", "bip", "-n", "60", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"user,item")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_stops_long_work_and_leaves_no_file(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        name: rng.integers(size, size=300_000) + 10**9
        for name, size in (("user", 50_000), ("item", 9000), ("time", 10**7))
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "log.parquet")
    command = [*TIDEWALK, "recommend", "log.parquet", "-m", "lsg:damping=0.99", "-o", "out.csv"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(tmp_path.glob(".tidewalk-*")) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130  # the whole job would take hours
        assert b"Traceback" not in process.stderr.read()
    assert [path.name for path in tmp_path.iterdir()] == ["log.parquet"]


def test_it_runs_with_nowhere_to_cache_kernels(tmp_path):
    # Files where the folders would go stop even root from writing.
    shutil.copytree(
        Path(tw.__file__).parent,
        tmp_path / "tidewalk",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for folder in [path.parent for path in tmp_path.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    frame(log("0 ann tea", "0 bob tea", "0 bob pot")).write_parquet(tmp_path / "log.parquet")
    environment = {
        k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    environment |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    out = subprocess.check_output(
        [*TIDEWALK, "describe", "log.parquet"], cwd=tmp_path, env=environment
    )
    assert b"pairs,3" in out
    assert not list(tmp_path.rglob("*.nbc"))


def test_importing_loads_no_heavy_library():
    code = "import sys, tidewalk.cli.app; print({'numba', 'polars', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"set()"
