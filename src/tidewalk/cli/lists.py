"""Commands that make lists."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from tidewalk.cli import holdout, parts as in_parts, placements, shared
from tidewalk.cli.flags import command
from tidewalk.cli.shared import logger
from tidewalk.cli.tables import Destination
from tidewalk.data.database_url import TableTarget
from tidewalk.errors import SettingError, quoted
from tidewalk.io.options import ReadOptions
from tidewalk.ranking.rule import lists_repeats, rules_of
from tidewalk.ranking.rules.declarations import ItemRules, ListRules, UserRules
from tidewalk.runtime.context import current

if TYPE_CHECKING:
    import polars as pl

    from tidewalk.data.events import Events
    from tidewalk.models.fitted import Fitted

Items = Annotated[
    list[str] | None, Argument(metavar="[ITEM]...", help="The items to answer for; all by default.")
]


@command(on_cluster=True)
def recommend(
    source: shared.Sources,
    rules: ListRules,
    reading: ReadOptions,
    model: shared.Spec = None,
    placement: placements.Name = None,
    n: Annotated[int | None, Option("-n", help="The length of each list (default 10).")] = None,
    for_users: Annotated[
        list[str] | None, Option("--for", metavar="USER", help="Only this user; repeatable.")
    ] = None,
    for_file: Annotated[list[Path] | None, Option(help="Like --for, with one id a line.")] = None,
    output: shared.Output = None,
    because: Annotated[bool, Option(help="Add a column with each row's main reason.")] = False,
    offset: shared.Offset = 0,
    visitor: Annotated[
        list[str] | None, Option(metavar="ITEM", help="One list, for someone who chose these.")
    ] = None,
    visitor_tag: Annotated[
        list[str] | None, Option(metavar="TAG", help="Or who likes these tags.")
    ] = None,
    visitor_kind: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="What they did, such as view: once, or for each --visitor."),
    ] = None,
    newer: Annotated[
        str | None, Option(metavar="EVENTS", help="Newer events, which count for their users only.")
    ] = None,
    approximate: Annotated[
        bool, Option(help="Trade a little accuracy for much speed on large logs.")
    ] = False,
    parts: in_parts.Count = None,
    record: Annotated[
        bool | None,
        Option(
            help="With --placement and a store, record the lists as shown (default). Not for previews."
        ),
    ] = None,
    send: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Runs with one name are retries, and count once (default: the same command within 7h).",
        ),
    ] = None,
    holdout_file: holdout.GroupFile = None,
    holdout_lists: holdout.ListsFile = None,
) -> None:
    """Give each user a list of the items that they are likeliest to want next."""
    from tidewalk.io.tables.id_files import read_ids
    from tidewalk.io.write.overwrite import check_folder
    from tidewalk.models.changes import read_newer
    from tidewalk.models.placements.recording import Recording

    is_parquet = isinstance(output, Path) and output.suffix == ".parquet"
    as_parts = current().cluster is not None and is_parquet and placement is None
    newer, reading = shared.newer_apart(newer, source, reading)
    is_visitor = visitor or visitor_tag
    columns = _columns(["item"] if is_visitor else ["user", "item"], rules, because)
    if as_parts and isinstance(output, Path):
        check_folder(output)
    else:
        shared.checked(output, columns)
    users = (for_users or []) + read_ids("user", *for_file) if for_file else for_users or None
    control = holdout.Files.checked(rules, holdout_file, holdout_lists, columns)
    if placement and is_visitor:
        raise SettingError("--placement makes lists for users, so it takes no --visitor.")
    if send and not placement:
        raise SettingError("--send names a mailing of a placement, so it needs --placement.")
    job = {"users": users, "n": n, "offset": offset, "because": because, **rules}
    job |= {"placement": placement, "newer": newer, "visitor": is_visitor or visitor_kind or None}
    if in_parts.recommend_in_parts(source, reading, model, parts, job, output, control):
        return None
    is_recorded = bool(placement) and record is not False
    reading = placements.with_store_made(reading) if is_recorded else reading
    placed = placements.Chosen(placement, {"n": n, **rules})

    def check(events: "Events") -> None:
        options = placed.find(events)
        wider = _columns(columns[:2], options, options.get("because", because))
        wider += ["list"] * (is_recorded and events.reading.store is not None)
        _checking_titles(wider if placement else columns, output, control.lists)(events)

    fitted = shared.open_fitted(source, model, reading, lists_repeats(rules), approximate, check)
    n, rules = placed.overruling()
    because = because and not placed.settles("because")
    if not rules.get("new_items"):
        shared.note_unknown(
            "items in rules",
            [*rules.get("only", []), *rules.get("without", [])],
            fitted.events.items,
            "change nothing",
        )
    if is_visitor:
        if len(users or []) > 1 or newer:
            raise SettingError("A visitor is one person: give at most one --for, and no --newer.")
        untagged = [one for one in visitor or [] if not fitted.events.catalogue.tags_in_table(one)]
        shared.note_unknown("items", untagged, fitted.events.items, "were ignored")
        shared.note_unknown(
            "tags", visitor_tag or [], fitted.events.catalogue.tagging.tags, "were ignored"
        )
        kinds = visitor_kind[0] if visitor_kind and len(visitor_kind) == 1 else visitor_kind or None
        someone = fitted.visitor(
            visitor or [], visitor_tag or [], user=users[0] if users else None, kinds=kinds
        )
        table = someone.recommend(
            10 if n is None else n,
            offset=offset,
            because=because,
            **cast(Any, {k: v for k, v in rules.items() if k not in rules_of("users")}),
        )
        return shared.emit(_for_reading(table, output), output)
    if visitor_kind:
        raise SettingError("--visitor-kind needs --visitor, the items.")
    if not newer:
        _note_strangers(fitted, users or [])
    # Read once: it may be standard input, and the control group needs it too.
    later = read_newer(fitted.events, newer) if newer else None
    asked: dict[str, Any] = {"offset": offset, "because": because, "newer": later, **rules}
    asked |= {"placement": placed.placement} if placement else {}
    if as_parts and isinstance(output, Path):
        fitted.write_parts(output, users, 10 if n is None else n, **asked)
        logger.info(f"Wrote {output}, a folder of Parquet parts.")
    else:
        recording = Recording(fitted.events, send, output)
        tables = fitted.recommend_in_batches(users, n, record=is_recorded and recording, **asked)
        shared.emit((_for_reading(t, output) for t in _noting_odd_codes(tables, fitted)), output)
        recording.save()  # only now, so that lists that could not be written do not count as shown
    return control.write(
        lambda: fitted.control_group(users, newer=later, **holdout.about_users(rules)),
        lambda: fitted.control_lists(users, n, **asked),
    )


@command()
def similar(
    rules: ItemRules,
    reading: ReadOptions,
    source: shared.SourceBeforeItems = None,
    of: Items = None,
    model: shared.Spec = None,
    n: shared.Length = 10,
    offset: shared.Offset = 0,
    output: shared.Output = None,
) -> None:
    """List the items nearest to an item, bestsellers discounted."""
    shared.checked(output, columns := _columns(["item", "similar"], rules))
    log, of = shared.source_and_ids(source, of, reading)
    fitted = shared.open_fitted(log, model, reading, check=_checking_titles(columns, output))
    shared.emit(fitted.similar(of or None, n, offset=offset, **rules), output)


@command()
def together(
    rules: ItemRules,
    reading: ReadOptions,
    source: shared.SourceBeforeItems = None,
    of: Items = None,
    as_basket: Annotated[
        bool, Option(help="One list for all the items, as the rest of their basket.")
    ] = False,
    half_life: Annotated[
        str | None, Option(help="The age at which a basket counts half (default: span / 4).")
    ] = None,
    n: shared.Length = 10,
    output: shared.Output = None,
) -> None:
    """List what shares baskets with an item, with the counts. Guests' baskets count too."""
    from tidewalk.models.related.together import read_baskets, together

    columns = _columns(["together"] if as_basket else ["item", "together"], rules)
    shared.checked(output, columns)
    log, of = shared.source_and_ids(source, of, reading)
    saved = shared.open_saved(log, reading)
    events = read_baskets(log, reading) if saved is None else saved.events
    _checking_titles(columns, output)(events)
    table = together(events, of or None, n, as_basket=as_basket, half_life=half_life, **rules)
    shared.emit(table, output)


@command()
def audience(
    rules: UserRules,
    reading: ReadOptions,
    source: shared.SourceBeforeItems = None,
    item: Annotated[str | None, Argument(metavar="ITEM", show_default=False)] = None,
    model: shared.Spec = None,
    n: Annotated[int, Option("-n", help="How many users.")] = 500,
    repeats: Annotated[bool, Option(help="Also users who have the item.")] = False,
    output: shared.Output = None,
    holdout_file: holdout.GroupFile = None,
    holdout_lists: holdout.ListsFile = None,
) -> None:
    """Rank the users to tell about an item."""
    log, items = shared.source_and_ids(source, None if item is None else [item], reading)
    if len(items) > 1:  # so the first was meant for a log, which reading will fail to find
        log = items[0]
    elif not items:
        raise SettingError("Give a log and then the item. See --help.")
    item = items[-1]
    columns = _columns(["item", "user"], rules)
    shared.checked(output, columns)
    control = holdout.Files.checked(rules, holdout_file, holdout_lists, columns)
    fitted = shared.open_fitted(log, model, reading, repeats)
    shared.emit(fitted.audience(item, n, repeats=repeats, **rules), output)
    control.write(
        lambda: fitted.control_group(**rules),
        lambda: fitted.control_audience(item, n, repeats=repeats, **rules),
    )


@command()
def score(
    source: shared.OneSource,
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A file with user and item columns.")],
    reading: ReadOptions,
    model: shared.Spec = None,
    output: shared.Output = None,
) -> None:
    """Score given (user, item) pairs, to re-rank candidates or predict links."""
    shared.checked(output, ["user", "item", "score"])
    shared.emit(shared.open_fitted(source, model, reading).score(pairs), output)


@command()
def explain(
    source: shared.OneSource,
    user: Annotated[str, Argument(metavar="USER")],
    reading: ReadOptions,
    item: Annotated[
        str | None, Argument(metavar="[ITEM]", help="By default, each item in the user's list.")
    ] = None,
    model: shared.Spec = None,
    n: shared.Length = 10,
    top: Annotated[
        int | None, Option(help="Only each item's largest shares (3 on a terminal).")
    ] = None,
    output: shared.Output = None,
    draw: Annotated[
        Path | None, Option(help="Also draw the first item's shares, as .svg, .png or .pdf.")
    ] = None,
) -> None:
    """Say which of a user's own items and tags a recommendation came through."""
    from tidewalk.report.canvas import check_picture, save_picture

    columns = ["user", "item", "score", "kind", "via", "share", "time", "reason"]
    shared.checked(output, columns)
    if draw:
        check_picture(draw)
    fitted = shared.open_fitted(source, model, reading, check=_checking_titles(columns, output))
    _note_strangers(fitted, [user])
    is_brief = shared.on_terminal(output)
    table = fitted.explain(user, item, n=n, top=3 if is_brief and top is None else top)
    if draw and len(table):
        from tidewalk.report.drawing import draw_explanation

        save_picture(draw_explanation(table), draw)
    shared.emit(table.drop("user", "kind", "via", "time") if is_brief else table, output)


def _columns(ids: list[str], rules: Mapping[str, Any], because: bool = False) -> list[str]:
    """The columns of a table of lists that are known before the log is read."""
    from tidewalk.ranking.answer import shown_as

    shown = map(shown_as, rules.get("show", ()))
    own = ["baskets", "item_baskets"] if "together" in ids else ["source"]
    reasons = ["because", "reason_kind", "reason_facts"] * because
    return [*ids, "rank", "score", *own, *shown, *reasons]


def _note_strangers(fitted: "Fitted", users: list[str]) -> None:
    """Name the users of whom the model knows nothing: no event, attribute or follow."""
    events = fitted.events
    for known in (events.user_attributes.ids, fitted.model.newcomers(events)) if users else ():
        users = [user for user in users if not known or known.codes([user])[0] < 0]
    shared.note_unknown("users", users, events.users, "get popular items")


def _checking_titles(
    columns: list[str], *outputs: Destination | None
) -> Callable[["Events"], None]:
    """A check that tables can take a column of titles too, if the log turns out to have them."""

    def check(events: "Events") -> None:
        for output in outputs:
            if isinstance(output, TableTarget) and events.catalogue.titles is not None:
                shared.checked(output, [*columns, "title"])

    return check


def _for_reading(table: "pl.DataFrame", output: shared.Output) -> "pl.DataFrame":
    """Drop the columns that are meant for programs, if the table goes to a terminal."""
    return (
        table.drop("reason_kind", "reason_facts", "list", strict=False)
        if shared.on_terminal(output)
        else table
    )


def _noting_odd_codes(
    tables: Iterable["pl.DataFrame"], fitted: "Fitted"
) -> Iterator["pl.DataFrame"]:
    """Pass the tables on, and note once if they list an item whose code looks like a charge's."""
    from tidewalk.io.data_checks import odd_codes

    odd = odd_codes(fitted.events.items)
    for table in tables:
        if odd and len(listed := table["item"].filter(table["item"].is_in(odd))):
            odd = []
            logger.info(
                f"Some lists hold {quoted(listed.mode().min())}, which is shaped unlike the other item codes and "
                "may be postage or a fee. If it is, name it with --charges."
            )
        yield table
