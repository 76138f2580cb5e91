"""The /v1 routes for placements, for pages of them, and for ranking given items."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Response
from pydantic import (
    BaseModel,
    Field,
    PrivateAttr,
    StrictInt,
    StringConstraints,
    create_model,
    model_validator,
)

from tidewalk.errors import LimitError
from tidewalk.models.placements.placement import (
    LISTS,
    NAME,
    Placement,
    named,
    placement_rules,
    respelt,
)
from tidewalk.ranking.reorder import MOST_ITEMS
from tidewalk.ranking.rule import RULES
from tidewalk.service.http import parameters, site_key
from tidewalk.service.http.errors import in_http_terms
from tidewalk.service.http.fast_route import FastRoute
from tidewalk.service.http.queues import Queue
from tidewalk.service.http.read_runner import Reader
from tidewalk.service.http.schemas import (
    MAX_ID_LENGTH,
    MAX_N,
    Attributes,
    Id,
    Length,
    Listed,
    Slot,
    Strict,
)
from tidewalk.service.state import warming
from tidewalk.service.state.pages import MadeList, PageRequest, page_lists
from tidewalk.service.state.placements import ServedPlacements, demands_of
from tidewalk.service.state.serving_view import ServingView

MAX_PLACEMENTS = 1_000
_MOST_ON_PAGE = 20
_LIGHT_SLOTS, _LIGHT_ITEMS, _LIGHT_RANKED = 100, 10, 2_000

Name = Annotated[str, StringConstraints(pattern=f"^{NAME}$")]
NameInPath = Annotated[Name, Path()]
# They are only looked up, and checking each as an `Id` would take longer than a list does.
_ToRank = Annotated[
    list[
        Annotated[
            Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH)] | StrictInt,
            Field(union_mode="left_to_right"),
        ]
    ],
    Field(max_length=MOST_ITEMS),
]


class PlacementOptions(Strict):
    list: Literal[LISTS] = "recommend"  # type: ignore[valid-type]
    n: Length = 10
    because: bool = Field(False, description="Give each item's main reason.")

    _switched_off: dict[str, bool] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _as_in_a_config_file(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """Take dashes for underscores, one value for a list of one, and false for any rule."""
        if not isinstance(given, dict):
            return validate(given)
        rules, given = placement_rules(), respelt(given)
        off = {name: given.pop(name) for name in rules if given.get(name) is False}
        lists = {name for name, rule in rules.items() if rule.is_repeatable}
        options = validate(
            {
                name: [value] if name in lists and isinstance(value, str | int) else value
                for name, value in given.items()
            }
        )
        options._switched_off = off
        return options

    def placement(self, name: str, inherited: Mapping[str, Any] = {}) -> Placement:
        options = self.model_dump(exclude_unset=True, exclude={"name"})
        parameters.check_expressions({k: v for k, v in options.items() if v is not None})
        return Placement.of(name, options | self._switched_off, inherited)


class PersonInContext(parameters.Person):
    context: Attributes | None = Field(None, description=RULES["context"].help)


class Ranking(PersonInContext):
    items: _ToRank
    scores: Annotated[list[float], Field(max_length=MOST_ITEMS)] | None = Field(
        None, description="A number for each item, to multiply the model's odds by."
    )


class PlacedList(BaseModel):
    placement: str
    id: str = Field(description="Send it as `list` with the events that this list leads to.")
    items: list[Slot]
    arm: str | None = Field(None, description="The person's arm, while an experiment runs.")
    note: str | None = Field(None, description="Why the list is empty.")


class PageOfLists(BaseModel):
    lists: list[PlacedList]


def add_placements(
    router: APIRouter, reader: Reader, served: ServedPlacements, threads: int
) -> None:
    live, quick, slow = reader.live, Queue(threads, 128), Queue(1, 128)
    options_body: Any = parameters.with_fields("Placement", PlacementOptions, placement_rules())
    unsaved: Any = create_model("Preview", __base__=options_body, name=(Name, "preview"))
    entries: Any = Annotated[list[str | unsaved], Field(min_length=1, max_length=_MOST_ON_PAGE)]
    page_body: Any = create_model(
        "PageBody",
        __base__=PersonInContext,
        placements=(entries, Field(description="Names or, for a preview, options.")),
        items=(
            Annotated[list[Id], Field(max_length=MAX_N)],
            Field([], description="The page's product, or the cart."),
        ),
        record=(bool, Field(True, description="False keeps the lists out of the results.")),
    )

    def fast(path: str, model: Any) -> Callable[[Any], None]:
        return partial(
            router.add_api_route,
            path,
            methods=["POST"],
            response_model=model,
            tags=["reads"],
            route_class_override=FastRoute,
        )

    @fast("/v1/pages", PageOfLists)
    async def page(body: page_body) -> Response:
        """A list for each placement, with no item twice. Earlier placements choose first."""
        previews = {
            at: one.placement(one.name, served.inherited)
            for at, one in enumerate(body.placements)
            if not isinstance(one, str)
        }
        if previews:
            site_key.refuse("preview a placement that is not saved")
        # Until this request has looked at the store, the placements that are known stand in.
        known = served.current
        likely = [known[one] for one in body.placements if isinstance(one, str) and one in known]
        likely += previews.values()
        variants = [each for one in likely for each in served.variants(one)]
        is_light = (
            len(likely) == len(body.placements)
            and len(body.items) <= _LIGHT_ITEMS
            and sum(one.n for one in variants) <= _LIGHT_SLOTS
            and all(
                not one.because and live.overlay.has_worked_out(one.given, live.hidden)
                for one in variants
            )
        )

        def work(view: ServingView) -> dict[str, Any]:
            placements = [
                previews.get(at) or named(served.current, one)
                for at, one in enumerate(body.placements)
            ]
            request = PageRequest(
                body.user,
                body.session,
                view.person_of(body.user, body.session, live.erasures),
                body.items,
                {"context": body.context} if body.context else {},
                record=body.record and not previews,
                is_preview=bool(previews),
            )
            return {"lists": list(map(_as_json, page_lists(live, view, request, placements)))}

        demands = {name: call for one in variants for name, call in demands_of(one).items()}
        return await reader.read(ServingView, work, quick, demands, is_light)

    @fast("/v1/rank", Listed)
    async def rank(body: Ranking) -> Response:
        """Every item that is sent, once, in the person's order. Unknown items keep their places."""

        def work(view: ServingView) -> Response:
            person = view.person_of(body.user, body.session, live.erasures)
            rows = view.rank(person, body.items, body.scores, body.context).to_json()
            return Response(f'{{"items":{rows}}}', media_type="application/json")

        is_light = len(body.items) <= _LIGHT_RANKED
        return await reader.read(ServingView, work, quick, warming.RANKING, is_light)

    def up_to_date(work: Callable[[], Any]) -> Any:
        arrived = time.monotonic_ns()
        return slow.answer(lambda: live.current(arrived) and work())

    @router.get("/v1/placements", tags=["placements"])
    async def all_placements() -> Response:
        """Each one's own options, what all have `inherited` from the config file, and why any is `failing`."""
        return await up_to_date(
            lambda: {
                "placements": {name: one.own for name, one in served.current.items()},
                "inherited": served.inherited,
                "failing": {name: in_http_terms(why) for name, why in served.failing().items()},
            }
        )

    @router.get("/v1/placements/{name}", tags=["placements"])
    async def one_placement(name: NameInPath) -> Response:
        """A placement's own options, as `PUT` takes them."""
        return await up_to_date(lambda: named(served.current, name).own)

    @router.put("/v1/placements/{name}", tags=["placements"])
    async def put_placement(name: NameInPath, body: options_body) -> Response:
        """Define a placement, or replace all its own options. Its rules are tried first."""

        def work() -> dict[str, Any]:
            placement = body.placement(name, served.inherited)
            is_new = name not in served.current
            if is_new and len(served.current) >= MAX_PLACEMENTS:
                raise LimitError(f"There may be {MAX_PLACEMENTS:,} placements at most.")
            note = served.note_on(placement)
            served.put(placement)
            return {"stored": True, "new": is_new} | ({"note": in_http_terms(note)} if note else {})

        return await up_to_date(work)

    @router.delete("/v1/placements/{name}", tags=["placements"])
    async def delete_placement(name: NameInPath) -> Response:
        """Delete a placement, and end any experiment on it. `deleted` is false for an unknown one."""

        def work() -> dict[str, bool]:
            if is_known := name in served.current:
                served.delete(name)
            return {"deleted": is_known}

        return await up_to_date(work)


def _as_json(made: MadeList) -> dict[str, Any]:
    placement = made.placement
    answer = {"placement": placement.name, "id": made.id, "items": made.rows}
    if placement.arm is not None:
        answer["arm"] = placement.arm
    if made.note:
        answer["note"] = in_http_terms(made.note)
    return answer
