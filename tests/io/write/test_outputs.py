"""Outputs: their endings, failed writes, and what a killed run leaves."""

import os
import signal
import subprocess
import sys
import weakref
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from support import SHOP

import tidewalk as tw
from tidewalk.io.write.writers import write_file
from tidewalk.runtime.files import atomic_path

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        (["evaluate", "--report", "x.pdf"], ".html"),
        (["tune", "-m", "bip", "--report", "x.XLSX"], ".html"),
        (["fit", "-o", "x.csv"], ".tidewalk"),
        (["explain", "ada", "--draw", "x.jpg"], ".svg"),
        (["graph", "--projection", "item", "-o", "x.svg"], ".csv"),
    ],
)
def test_a_wrong_ending_is_refused_before_the_work(cli, arguments, ending):
    finished = cli(arguments[0], SHOP, *arguments[1:])
    assert finished.refuses(ending)
    assert ("Read " in finished.err, list(Path().iterdir())) == (False, [])


def test_a_wrong_ending_is_refused_in_python(shop, tmp_path):
    fitted, result = tw.Popular().fit(shop), tw.evaluate("popular", shop, last=1, baselines=False)
    for write in (fitted.save, fitted.write_parts, result.report):
        with pytest.raises(tw.SettingError, match=r"not \.pdf"):
            write(tmp_path / "x.pdf")
    assert not list(tmp_path.iterdir())


def test_parquet_is_written_without_holding_the_batches(tmp_path):
    made = []

    def batches():
        for number in range(12):
            assert sum(batch() is not None for batch in made) <= 2
            made.append(weakref.ref(table := pl.DataFrame({"batch": [number] * 3})))
            yield table

    write_file(batches(), tmp_path / "[x].parquet")
    (written,) = tmp_path.iterdir()
    assert pl.read_parquet(written, glob=False)["batch"].to_list() == sorted([*range(12)] * 3)


def test_xlsx_takes_any_number(tmp_path):
    table = pl.DataFrame({"id": [Decimal(2**60 + 1)], "value": float("nan")})
    write_file([table], tmp_path / "x.xlsx")
    assert openpyxl.load_workbook(tmp_path / "x.xlsx").active["A2"].value == str(2**60 + 1)


FULL_DISK = """
import resource, sys, polars as pl, tidewalk as tw
from tidewalk.io.write.writers import write_file
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for ending in ("xlsx", "parquet", "csv", "jsonl"):
    for rows, batches in ((1, 1), (150, 20), (9000, 1)):
        numbers = pl.int_range(rows * batches, eager=True).hash().to_frame("n")
        try:
            write_file(numbers.iter_slices(rows), f"out.{ending}", ["n"])
        except tw.DataError as error:
            print(error)
"""


@posix_only
def test_a_failed_write_is_one_message(tmp_path):
    done = subprocess.run([sys.executable, "-Bc", FULL_DISK], cwd=tmp_path, capture_output=True)
    assert (done.stderr.decode(), done.stdout.count(b"Cannot write out.")) == ("", 9)
    assert {path.name for path in tmp_path.iterdir()} == {"out.parquet", "out.csv", "out.jsonl"}


WRITING = """
from tidewalk.runtime.files import atomic_folder, atomic_path
with atomic_path("a.csv"), atomic_folder("b", "*"):
    print(flush=True)
    input()
"""


def test_the_next_run_clears_what_a_killed_one_left(tmp_path):
    def write():
        with atomic_path(tmp_path / "out.csv"):
            pass
        return set(tmp_path.glob(".tidewalk-*"))

    old, recent = tmp_path / ".tidewalk-0123456789ab.csv", tmp_path / ".tidewalk-ba9876543210.csv"
    mine = tmp_path / ".tidewalk-notes"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITING], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        drafts = set(tmp_path.glob(".tidewalk-*"))
        assert write() == drafts != set()
        process.kill()
    for path in (old, recent, mine):
        path.touch()
    for path in (old, mine):
        os.utime(path, (0, 0))
    assert write() == {recent, mine}


TERMINATED = """
import os, signal, threading
from tidewalk.cli import process
from tidewalk.runtime.files import atomic_path
def run(arguments):
    with atomic_path("a.csv"):
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait()
process.run = run
process.main()
"""


@posix_only
def test_a_terminated_run_leaves_nothing(tmp_path):
    status = subprocess.call([sys.executable, "-c", TERMINATED], cwd=tmp_path, timeout=60)
    assert (status, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])
