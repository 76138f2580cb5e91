"""Search a blank index, which compiles the search before any log has been read."""

import numpy as np

from tidewalk.auto.attribution import Preferences, Sources, split_scores
from tidewalk.auto.features.history import LogState, Person
from tidewalk.auto.features.item_facts import FactTable
from tidewalk.auto.features.queries import Queries
from tidewalk.auto.features.trails import Trails
from tidewalk.auto.retrieval.candidates import Wanted, _find
from tidewalk.auto.retrieval.index import Tables
from tidewalk.auto.retrieval.walking import Reach
from tidewalk.data.grouping import Ragged


def search_blank_index(lanes: int) -> None:
    """Run the search for no queries, with arguments of the types that every `Index` gives."""
    i32, i64, f32, f64 = (np.empty(0, kind) for kind in ("i4", "i8", "f4", "f8"))
    table, rows = np.empty((0, lanes), np.float32), Ragged.empty(0)
    links = Ragged(i64, np.empty(0, np.uint32))
    facts = FactTable(table, i64, i64, f64, rows, f32)
    tables = Tables(
        links, f32, rows, f32, f32, i64, links, f32, table, table, f32, facts, i32, i64, 0, 0, 0
    )
    log_state = LogState(Trails.empty(0), 0.0, 0.0, 0.0, table, table, f32, 0.0, 0.0)
    queries = Queries.of_log(i64, i64, f64)
    _find(
        log_state,
        tables,
        queries,
        False,
        Wanted.only(rows),
        Person.of(0, 0),
        Reach.of(tables, 0),
        np.empty((0, 0, 0), np.float32),
        (0,) * lanes,
    )
    # Quick now, as it shares most of its code.
    preferences = Preferences(np.empty((0, 0), np.int64), i64, np.empty((0, 0)))
    sources = Sources(i64, i64, i64)
    split_scores(log_state, tables, queries, Person.of(0, 0), sources, rows, preferences, True)
