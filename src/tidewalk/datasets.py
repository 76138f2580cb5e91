"""Public data sets, fetched once from their publishers and kept in the user's cache."""

import hashlib
import json
import logging
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from tidewalk.errors import DataError, refuse_unknown
from tidewalk.io.options import ReadOptions
from tidewalk.runtime.extras import require
from tidewalk.runtime.files import PathLike, atomic_path, refuse_url

if TYPE_CHECKING:
    from tidewalk.data.events import Events

logger = logging.getLogger("tidewalk")


@dataclass(frozen=True)
class Dataset:
    """Where a public data set is published, how to read it, and its terms.

    ``files`` has the SHA-256 of each file used, where it is known; the first holds the events.
    A set that lacks those has the checksum of its ``archive``, or else its published ``counts`` of
    users, items and events.
    """

    address: str
    archive: str | None
    files: dict[str, str | None]
    options: dict[str, Any]
    terms: str
    citation: str
    archive_checksum: str | None = None
    counts: tuple[int, int, int] | None = None


def _reviews(name: str, checksum: str) -> Dataset:
    return Dataset(
        "https://raw.githubusercontent.com/nzekonarmel/GraFC2T2/472761976f9fadd601ec2bfc1554d1808c6c140d/",
        None,
        {f"{name}-data.txt": checksum},
        {"columns": "user,item,rating,tags,time"},
        "For research use.",
        "Tang, Gao and Liu, mTrust, WSDM 2012; as cut by Nzekon Nzeko'o, Tchuente and Latapy.",
    )


def _with_follows(dataset: Dataset, file: str, checksum: str) -> Dataset:
    return replace(
        dataset, files=dataset.files | {file: checksum}, options=dataset.options | {"follows": file}
    )


def _sequences(name: str, events: str | None = None, items: str | None = None) -> Dataset:
    return Dataset(
        "https://raw.githubusercontent.com/aHuiWang/CIKM2020-S3Rec/49a890dcb516c9ed3126564495234ea74d5cd566/data/",
        None,
        {f"{name}.txt": events, f"{name}_item2attributes.json": items},
        {"order_by": "lines", "items": f"{name}_item2attributes.json"},
        "For research use.",
        "McAuley et al., Amazon reviews of 2014; as cut by Zhou et al., S3-Rec, CIKM 2020.",
    )


_CIAO = _reviews("ciao", "432adeb4c6c47c4abf1e38f9ba877b857372123aba3e0744ef49a6673c072fe7")
_EPINIONS = _reviews("epinions", "61bcdf310f5940783cd5755ce4bcf5ba60ae430e83f64be377a065e4d34a0251")

DATASETS = {
    "ciao": _CIAO,
    "ciao-trust": _with_follows(
        _CIAO,
        "ciao-trust-network.txt",
        "01c70fbe6962f70ef3b4e52d196755054f4f9c4506addea0c4e2ea1a42b8f07b",
    ),
    "epinions": _EPINIONS,
    "epinions-trust": _with_follows(
        _EPINIONS,
        "epinions-trust-network.txt",
        "826d4cd850eeccdef0718d9b91ce07ec2b955af4d566a95b4ce80d6823028b5a",
    ),
    "movietweetings": Dataset(
        "https://raw.githubusercontent.com/sidooms/MovieTweetings/master/snapshots/100K/",
        None,
        {
            "ratings.dat": "c0dd868c2632d10002ebc928ddc5345f33adeaa59eca52c2941c26a2c5e36fd6",
            "movies.dat": "e63fb84bc734e3c574f135634a40d3cbafab22b8f94f5fc0b80f80d1d2076efc",
        },
        {
            "columns": "user,item,rating,time",
            "items": "movies.dat",
            "item_columns": "item,title,tags",
        },
        "MIT licence.",
        "Dooms, De Pessemier and Martens, MovieTweetings, CrowdRec 2013.",
    ),
    "ml-latest-small": Dataset(
        "https://files.grouplens.org/datasets/movielens/",
        "ml-latest-small.zip",
        {
            "ratings.csv": "aa289ca83157595d0df6aea1be6a4ded676ddc4385472e8313a8ed9805352646",
            "movies.csv": "5a5f32dd9bb3797b8e728a1b98958789d2b13f294a69fdfbc5727f8a9611aa07",
        },
        {"items": "movies.csv"},
        "Not for commercial use; see the README.txt in the archive.",
        "Harper and Konstan, The MovieLens Datasets: History and Context, 2015.",
    ),
    "delicious": Dataset(
        "https://files.grouplens.org/datasets/hetrec2011/",
        "hetrec2011-delicious-2k.zip",
        {"user_taggedbookmarks-timestamps.dat": None},
        {},
        "See the readme in the archive.",
        "Cantador et al., HetRec 2011.",
        archive_checksum="md5:a4b4a3b1629f1291fc5f414cb649999d",
    ),
    "beauty": _sequences(
        "Beauty",
        "226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8",
        "129e40f67486f6877eff0f5318cfa8530ee8ac23d8b0d1de04e1bb7a2ba0b2d4",
    ),
    "sports": replace(_sequences("Sports_and_Outdoors"), counts=(35_598, 18_357, 296_337)),
}


def fetch(
    name: str, cache: PathLike | None = None, mirror: str | None = None
) -> tuple[Path, dict[str, Any]]:
    """Download a set unless it is cached. Gives its events file, and the options that read it.

    Args:
        cache: The folder to keep sets in, if not the user's cache.
        mirror: An address to fetch from in place of the publisher's.
    """
    refuse_unknown([name], DATASETS, "data set")
    refuse_url(cache or "")
    pooch, dataset = require("pooch", "datasets"), DATASETS[name]
    folder = Path(cache or pooch.os_cache("tidewalk")) / name
    address = (mirror or dataset.address).rstrip("/")
    logger.info(f"{name}: {dataset.terms} Please cite: {dataset.citation}")
    pooch.get_logger().setLevel(logging.WARNING)  # its notes are advice to programmers
    try:
        if dataset.archive is None:
            paths = {
                f: Path(pooch.retrieve(f"{address}/{f}", sha, f, folder))
                for f, sha in dataset.files.items()
            }
        else:
            url = f"{address}/{dataset.archive}"
            archive = pooch.retrieve(url, dataset.archive_checksum, dataset.archive, folder)
            paths = _unpacked(Path(archive), dataset.files)
        if dataset.counts:
            _check_counts(*paths.values(), counts=dataset.counts)
        paths = {f: _item_table(p) if p.suffix == ".json" else p for f, p in paths.items()}
    except Exception as error:  # Pooch passes on the errors of requests, zipfile and the disk
        raise DataError(f"Cannot fetch {name} from {address}: {error}") from error
    options = {
        key: paths[value] if key in ("items", "follows") else value
        for key, value in dataset.options.items()
    }
    return paths[next(iter(dataset.files))], options


def _check_counts(sequences: Path, tags: Path, *, counts: tuple[int, int, int]) -> None:
    """Refuse a set of sequences that is not of its published size, and drop it from the cache."""
    try:
        rows = [line.split()[1:] for line in sequences.read_text().splitlines()]
        items = {item for row in rows for item in row}
        if (found := (len(rows), len(items), sum(map(len, rows)))) != counts:
            raise ValueError(f"its users, items and events number {found}, and not {counts}")
        if items != set(json.loads(tags.read_bytes())):
            raise ValueError(f"{tags.name} is not of the same items")
    except (ValueError, TypeError) as error:
        sequences.unlink()
        tags.unlink()
        raise ValueError(f"the download is damaged ({error}). Try again.") from error


def _item_table(path: Path) -> Path:
    """Write a JSON object of each item's tags as a table, beside it."""
    tags = json.loads(path.read_bytes())
    rows = [f"{item},{'|'.join(map(str, own))}\n" for item, own in tags.items()]
    with atomic_path(path.with_suffix(".csv")) as draft:
        draft.write_text("".join(["item,tags\n", *rows]))
    return path.with_suffix(".csv")


def _unpacked(archive: Path, files: dict[str, str | None]) -> dict[str, Path]:
    """Check the files and put them beside the archive. A bad archive is not kept in the cache."""
    try:
        with zipfile.ZipFile(archive) as packed:
            members = {Path(member).name: member for member in packed.namelist()}
            if absent := files.keys() - members.keys():
                raise ValueError(f"it lacks {min(absent)}")
            contents = {file: packed.read(members[file]) for file in files}
        for file, checksum in files.items():
            if checksum not in (None, hashlib.sha256(contents[file]).hexdigest()):
                raise ValueError(f"{file} is not the expected file")
    except Exception as error:  # damage can surface as nearly any error of zip or zlib
        archive.unlink()
        raise ValueError(f"{archive.name} is damaged ({error}). Try again.") from error
    paths = {file: archive.with_name(file) for file in files}
    for file, path in paths.items():
        if not path.exists() or path.read_bytes() != contents[file]:
            with atomic_path(path) as draft:
                draft.write_bytes(contents[file])
    return paths


def load(
    name: str,
    cache: PathLike | None = None,
    mirror: str | None = None,
    **options: Unpack[ReadOptions],
) -> "Events":
    """`fetch` a set and read it."""
    from tidewalk.io.read import read

    path, usual = fetch(name, cache, mirror)
    return read(path, **cast(ReadOptions, usual | options))
