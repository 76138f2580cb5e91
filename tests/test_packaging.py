"""The package declares what it imports."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from support import ROOT, SHOP


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for_users = re.search(r"\[(.*)\]", extras["all"][0])[1].split(",")
    required = project["dependencies"] + [one for extra in for_users for one in extras[extra]]
    declared = {re.match(r"[\w-]+", one)[0] for one in required} | {"tidewalk"}
    # These are imported only for a caller who has brought one of their tables.
    declared |= {"pandas", "pyarrow"}
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    imported = re.findall(r'(?m)(?:^ *import |^ *from (?=[\w.]+ import)|require\(")(\w+)', source)
    assert {"numba", "optuna"} < set(imported)
    providers = packages_distributions() | {"tidewalk": ["tidewalk"], "pydantic_core": ["pydantic"]}
    for module in set(imported) - sys.stdlib_module_names:
        assert declared & {name.lower().replace("_", "-") for name in providers[module]}, module


@pytest.mark.parametrize(
    "code",
    [
        "import tidewalk as tw; tw.model('popular'); tw.model('chosen_with'); tw.model('lsg')",
        "from tidewalk.ranking import pipeline, rule; assert 'discovery' in rule.RULES",
    ],
)
def test_a_fresh_process_knows_the_models_and_rules(code):
    """Other tests' imports would hide a module that nothing else loads."""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("flags", [[], ["--store", "shop.events.db"]], ids=["found", "named"])
def test_a_store_without_its_extra_says_how_to_do_without_it(cli, monkeypatch, flags):
    shutil.copy(SHOP, "shop.csv")
    shutil.copy(ROOT / "tests" / "fixtures" / "schema-2.sqlite", "shop.events.db")
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    status, _, said = cli("describe", "shop.csv", *flags)
    assert status == 2 and "--store none" in said and "`serve` extra" in said
