"""Fetching, against a server of our own on loopback."""

import hashlib
import shutil
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import tidewalk as tw
from benchmarks import data
from tidewalk.datasets import DATASETS


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "site").mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield (
            tmp_path / "site",
            {"cache": tmp_path / "cache", "mirror": f"http://127.0.0.1:{server.server_port}"},
        )
        server.shutdown()


def test_sets_are_checked_and_cached(mirror, monkeypatch, cli):
    (site, where), content = mirror, b"1;2;5.0;3;1167634800\n"
    (site / "ciao-data.txt").write_bytes(content)
    with pytest.raises(tw.DataError, match="SHA256"):
        tw.datasets.load("ciao", **where)
    monkeypatch.setitem(
        DATASETS,
        "ciao",
        replace(DATASETS["ciao"], files={"ciao-data.txt": hashlib.sha256(content).hexdigest()}),
    )
    assert len(tw.datasets.load("ciao", **where)) == 1
    (site / "ciao-data.txt").unlink()
    finished = cli("fetch", "ciao", "--cache", where["cache"], "--mirror", where["mirror"])
    assert finished.out.endswith("ciao-data.txt --columns user,item,rating,tags,time\n")
    assert "research use" in finished.err
    assert "WSDM 2012" in finished.err


SEQUENCES = {
    "Sports_and_Outdoors.txt": "1 1 2 3\n2 3 1\n",
    "Sports_and_Outdoors_item2attributes.json": '{"1": [4, 5], "2": [5], "3": []}',
}


@pytest.mark.parametrize("damaged", SEQUENCES)
@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:-3], lambda _: "<html>Sign in</html>", lambda _: "{}"]
)
def test_sequences_are_checked_by_their_counts(mirror, monkeypatch, damaged, damage):
    site, where = mirror
    monkeypatch.setitem(DATASETS, "sports", replace(DATASETS["sports"], counts=(2, 3, 5)))
    for file, whole in SEQUENCES.items():
        (site / file).write_text(damage(whole) if file == damaged else whole)
    with pytest.raises(tw.DataError, match="damaged"):
        tw.datasets.load("sports", **where)
    (site / damaged).write_text(SEQUENCES[damaged])
    events = tw.datasets.load("sports", **where)
    assert (len(events), len(events.catalogue.tagging.tags), events.has_times) == (5, 2, False)


@pytest.mark.parametrize("name", DATASETS)
def test_every_set_refuses_other_files(mirror, name):
    (site, where), dataset = mirror, DATASETS[name]
    for file in dataset.files:
        (site / file).write_text('{"1": []}' if file.endswith("json") else "1 1\n")
    if dataset.archive:
        with zipfile.ZipFile(site / dataset.archive, "w") as archive:
            for file in dataset.files:
                archive.write(site / file, file)
    with pytest.raises(tw.DataError, match=r"does not match|damaged"):
        tw.datasets.fetch(name, **where)


@pytest.fixture
def any_delicious(monkeypatch):
    monkeypatch.setitem(
        DATASETS, "delicious", replace(DATASETS["delicious"], archive_checksum=None)
    )


@pytest.mark.usefixtures("any_delicious")
def test_archives(mirror):
    site, where = mirror
    with zipfile.ZipFile(site / "hetrec2011-delicious-2k.zip", "w") as archive:
        archive.writestr(
            "user_taggedbookmarks-timestamps.dat",
            "userID\tbookmarkID\ttagID\ttimestamp\r\n8\t1\t4\t1289255362000\r\n",
        )
    with zipfile.ZipFile(site / "ml-latest-small.zip", "w") as archive:
        archive.writestr("ml-latest-small/movies.csv", "tampered")
        archive.writestr("ml-latest-small/ratings.csv", "tampered")
    events = tw.datasets.load("delicious", **where)
    assert (events.to_frame().drop("time").rows(), events.end.year) == ([("8", "1", ["4"])], 2010)
    with pytest.raises(tw.DataError, match="not the expected file"):
        tw.datasets.load("ml-latest-small", **where)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[:-50],
        lambda whole: b"<html>Sign in</html>",
        lambda whole: whole[:200] + b"9" + whole[201:],
        lambda whole: whole.replace(b".dat", b".txt"),
    ],
)
@pytest.mark.usefixtures("any_delicious")
def test_a_damaged_download_is_refused_and_not_kept(mirror, cli, damage):
    site, where = mirror
    path = site / "hetrec2011-delicious-2k.zip"
    with zipfile.ZipFile(path, "w") as archive:
        rows = "userID\tbookmarkID\ttimestamp\n" + "8\t1\t1280255362000\n" * 50
        archive.writestr("user_taggedbookmarks-timestamps.dat", rows)
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    for _ in range(2):
        finished = cli("fetch", "delicious", "--cache", where["cache"], "--mirror", where["mirror"])
        assert finished.refuses("damaged")
    path.write_bytes(whole)
    assert len(tw.datasets.load("delicious", **where)) == 50


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("ciao", 12_782),
        ("ciao-trust", 12_782),
        ("epinions-trust", 28_408),
        ("movietweetings", 100_000),
        ("ml-latest-small", 100_836),
    ],
)
def test_the_real_files_pass_their_checksums(mirror, name, rows):
    site, where = mirror
    home = data.folder() / name.removesuffix("-trust")
    shutil.copytree(home, site, dirs_exist_ok=True, copy_function=shutil.copyfile)
    site.chmod(0o755)
    if DATASETS[name].archive:
        shutil.make_archive(str(site / name), "zip", data.folder(), name)
    events = tw.datasets.load(name, **where)
    assert (len(events.rows), len(events.catalogue.tagging.tags) > 0) == (rows, True)
    follows = {"ciao-trust": 23_398, "epinions-trust": 5_510}.get(name)
    assert (events.follows and len(events.follows.table)) == follows
