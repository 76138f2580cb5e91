"""The /v1 routes that read."""

import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query, Response

from tidewalk.errors import LimitError
from tidewalk.service.http import parameters, schemas
from tidewalk.service.http.csv_response import csv_response
from tidewalk.service.http.errors import in_http_terms
from tidewalk.service.http.fast_route import FastRoute
from tidewalk.service.http.parameters import Options, Page, options_of, with_rules
from tidewalk.service.http.paths import InPath
from tidewalk.service.http.queues import Queue
from tidewalk.service.http.read_runner import Reader
from tidewalk.service.http.request_batching import Request, RequestBatcher
from tidewalk.service.http.schemas import Length, Listed, Text, Together
from tidewalk.service.state import warming
from tidewalk.service.state.results import NEED_RECORDS
from tidewalk.service.state.serving_view import Rows, ServingView

_LIGHT_SLOTS = 100


def add_reads(router: APIRouter, reader: Reader, threads: int) -> None:
    quick, heavy = Queue(threads, 128), Queue(1, 16)  # so that no batch holds up single lists
    batcher = RequestBatcher(reader.live)
    item_query: Any = with_rules("ItemQuery", Page, "items")
    related_query: Any = with_rules("RelatedQuery", parameters.Related, "items")
    list_query: Any = with_rules("ListQuery", parameters.WithReasons, "items", "pairs")
    users_body: Any = with_rules("UsersBody", parameters.Users, "items", "pairs", is_body=True)
    visitor_body: Any = with_rules("VisitorBody", parameters.Visit, "items", "pairs", is_body=True)
    audience_query: Any = with_rules("AudienceQuery", parameters.Audience, "users")
    basket_body: Any = with_rules("BasketBody", parameters.Basket, "items", is_body=True)

    def route(
        method: str, path: str, model: Any = None, is_fast: bool = True
    ) -> Callable[[Any], None]:
        return partial(
            router.add_api_route,
            f"/v1{path}",
            methods=[method],
            response_model=model,
            tags=["reads"],
            route_class_override=FastRoute if is_fast else None,
        )

    def read(
        key: str,
        work: Callable[[ServingView], Any],
        queue: Queue = quick,
        demands: warming.Demands | None = None,
        is_light: bool = False,
        rules: Mapping[str, Any] = {},
    ) -> Awaitable[Response]:
        def content(view: ServingView) -> dict[str, Any]:
            found = {key: work(view)}
            note = view.why_empty or view.note_on_pins(rules)
            return found | {"note": in_http_terms(note)} if note else found

        return reader.read(ServingView, content, queue, demands, is_light)

    def listed(given: Page, work: Callable[[ServingView, Options], Any]) -> Any:
        options = options_of(given)
        is_light = options.n + options.offset <= _LIGHT_SLOTS and not options.because
        is_light = is_light and reader.live.overlay.has_worked_out(
            options.rules, reader.live.hidden
        )
        demands = warming.demands_of(options)
        return read(
            "items", lambda view: work(view, options), quick, demands, is_light, options.rules
        )

    def related(
        given: parameters.Related, work: Callable[..., Any], demands: warming.Demands
    ) -> Awaitable[Response]:
        options, who = options_of(given), (given.user, given.session)
        return read(
            "items",
            lambda view: work(
                view, options=options, person=view.person_of(*who, reader.live.erasures)
            ),
            demands=demands,
            rules=options.rules,
        )

    def with_records(view: ServingView, options: Options, person: str) -> Options:
        rules = reader.live.results.with_records(options.rules, view.pending, person)
        return options._replace(rules=rules)

    def own_list(view: ServingView, options: Options, person: str) -> Rows:
        return view.for_person(person, with_records(view, options, person))

    async def batched(query: Page, person: Callable[[ServingView], str]) -> Response:
        if NEED_RECORDS & query.model_fields_set:
            return await listed(query, lambda view, options: own_list(view, options, person(view)))
        request = Request(query, person, time.monotonic_ns())
        with batcher.waiting(request):
            return await listed(query, partial(batcher.rows, request))

    @route("GET", "/users/{user}/recommendations", Listed)
    async def user_list(user: InPath, query: Annotated[list_query, Query()]) -> Response:
        """A user's list, which reflects every acknowledged event of theirs."""
        return await batched(query, lambda view: user)

    @route("GET", "/sessions/{session}/recommendations", Listed)
    async def session_list(session: InPath, query: Annotated[list_query, Query()]) -> Response:
        """A visit's list. Once someone has logged in to the visit, it is that user's."""
        return await batched(
            query, lambda view: view.pending.viewer_of(session, reader.live.erasures)
        )

    @route("POST", "/visitors/recommendations", Listed)
    async def visitor_list(body: visitor_body) -> Response:
        """What comes next after some items, or a list from tags. Nothing is stored."""
        return await listed(
            body,
            lambda view, options: view.for_visitor(
                body.user,
                body.items,
                body.tags,
                body.kinds,
                with_records(view, options, body.user or ""),
            ),
        )

    @route("POST", "/recommendations")
    async def many_lists(body: users_body) -> Response:
        """Lists for many users: `{"lists": [{"user", "items"}]}`."""
        if len(body.users) * body.n > schemas.MAX_SLOTS:
            raise LimitError(f"Users times n may be {schemas.MAX_SLOTS:,} at most.")
        options = options_of(body)

        def work(view: ServingView) -> Rows:
            if NEED_RECORDS.isdisjoint(options.rules):
                return view.for_users(body.users, options)
            return [
                view.for_users([one], with_records(view, options, one))[0] for one in body.users
            ]

        return await read("lists", work, heavy, warming.demands_of(options), rules=options.rules)

    @route("GET", "/popular", Listed)
    async def popular(query: Annotated[item_query, Query()]) -> Response:
        """What is popular now."""
        options = options_of(query)
        return await read(
            "items", partial(ServingView.popular, options=options), rules=options.rules
        )

    @route("GET", "/items/{item}/similar", Listed)
    async def similar(item: InPath, query: Annotated[related_query, Query()]) -> Response:
        """The items nearest to one. One with no events goes by its tags, title and attributes."""
        return await related(query, partial(ServingView.similar, item=item), warming.SIMILAR)

    @route("GET", "/items/{item}/together", Together)
    async def together(item: InPath, query: Annotated[related_query, Query()]) -> Response:
        """What shares baskets with an item. 404 for one with no events in the model."""
        work = partial(ServingView.together, items=[item], as_basket=False)
        return await related(query, work, warming.TOGETHER)

    @route("POST", "/baskets/together", Together)
    async def with_basket(body: basket_body) -> Response:
        """What shares baskets with these items, as one list. Unknown items are ignored."""
        work = partial(ServingView.together, items=body.items, as_basket=True)
        return await related(body, work, warming.TOGETHER)

    @route("GET", "/items/{item}/audience", is_fast=False)
    async def audience(item: InPath, query: Annotated[audience_query, Query()]) -> Response:
        """The users to tell about an item: `{"users": [{"user", "rank", "score", "source"}]}`."""
        work = partial(
            ServingView.audience, item=item, options=options_of(query), control=query.control
        )
        if query.format == "csv":
            return await reader.read(ServingView, lambda view: _as_csv(work(view)), heavy)
        return await read("users", work, heavy)

    @route("GET", "/users/{user}/explanations", is_fast=False)
    async def explanations(
        user: InPath,
        item: Text | None = None,
        n: Annotated[int, Query(ge=1, le=50)] = 10,
        top: Length | None = None,
    ) -> Response:
        """The shares of one item's score, or of each in the user's list: `{"shares", "parts"}`."""
        return await reader.read(ServingView, lambda view: view.shares(user, item, n, top), heavy)

    @route("GET", "/users", is_fast=False)
    async def users(
        prefix: Annotated[str, Query(max_length=schemas.MAX_ID_LENGTH)] = "", n: Length = 20
    ) -> Response:
        """Some users whose id starts with a prefix."""
        return await read("users", lambda view: view.some_users(prefix, n), heavy)


def _as_csv(audience: list[dict[str, Any]]) -> Response:
    columns = ["user", "rank", "score", "source"]
    return csv_response(pl.DataFrame(audience, columns, infer_schema_length=None))
