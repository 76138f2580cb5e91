"""The /v1 routes."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from tidewalk.errors import LimitError
from tidewalk.service import answers, schemas
from tidewalk.service.intake import event_rows, require_type
from tidewalk.service.live import Live
from tidewalk.service.paths import InPath
from tidewalk.service.queues import Queue
from tidewalk.service.schemas import Length, Listed, Text


def routes(live: Live, threads: int) -> APIRouter:
    router = APIRouter(prefix="/v1")
    # Apart, so that neither a slow disk nor a large batch holds up single lists.
    quick, heavy, writes = Queue(threads, 128), Queue(1, 16), Queue(1, 64)

    @router.get("/users/{user}/recommendations", response_model=Listed, tags=["reads"])
    async def user_list(user: InPath, query: Annotated[schemas.ListQuery, Query()]) -> Response:
        """A user's list, which reflects every acknowledged event of theirs."""
        return await quick.answer(
            lambda: {"items": answers.user_list(live.current(), user, query.rules(live.hidden))},
            is_light=not (live.store.database.is_remote or query.model_fields_set - {"n"}),
        )

    @router.post("/recommendations", tags=["reads"])
    async def many_lists(body: schemas.UsersBody) -> Response:
        """Lists for many users: `{"lists": [{"user", "items"}]}`."""
        if len(body.users) * body.n > schemas.MAX_SLOTS:
            raise LimitError(f"Users times n may be {schemas.MAX_SLOTS:,} at most.")
        return await heavy.answer(
            lambda: {
                "lists": answers.many_lists(live.current(), body.users, body.rules(live.hidden))
            }
        )

    @router.post("/visitors/recommendations", response_model=Listed, tags=["reads"])
    async def visitor_list(body: schemas.VisitorBody) -> Response:
        """A list from some items or tags. Nothing is stored."""

        def work() -> Any:
            overlay = live.current()
            someone = answers.visitor(overlay, body.user, body.items, body.tags)
            return {"items": answers.rows(overlay, someone.recommend(**body.rules(live.hidden)))}

        return await quick.answer(work)

    @router.get("/popular", response_model=Listed, tags=["reads"])
    async def popular(query: Annotated[schemas.ItemQuery, Query()]) -> Response:
        """What is popular now, as of the last rebuild."""

        def work() -> Any:
            overlay = live.current()
            return {
                "items": answers.rows(
                    overlay,
                    overlay.snapshot.popular.visitor().recommend(**query.rules(live.hidden)),
                )
            }

        return await quick.answer(work)

    @router.get("/items/{item}/similar", response_model=Listed, tags=["reads"])
    async def similar(item: InPath, query: Annotated[schemas.ItemQuery, Query()]) -> Response:
        """The items nearest to one. 404 for an item with no events in the model."""

        def work() -> Any:
            overlay = live.current()
            table = overlay.snapshot.fitted.similar([item], **query.rules(live.hidden))
            return {"items": answers.rows(overlay, table.drop("item").rename({"similar": "item"}))}

        return await quick.answer(work)

    @router.get("/items/{item}/audience", tags=["reads"])
    async def audience(
        item: InPath, n: Annotated[int, Query(ge=1, le=schemas.MAX_SLOTS)] = 500
    ) -> Response:
        """The users to tell about an item: `{"users": [{"user", "rank", "score", "source"}]}`."""
        return await heavy.answer(lambda: {"users": answers.audience(live.current(), item, n)})

    @router.get("/users/{user}/explanations", tags=["reads"])
    async def explanations(
        user: InPath,
        item: Text | None = None,
        n: Annotated[int, Query(ge=1, le=50)] = 10,
        top: Length | None = None,
    ) -> Response:
        """The shares of one item's score, or of each in the user's list: `{"shares": [...]}`."""
        return await heavy.answer(
            lambda: {"shares": answers.explanation(live.current(), user, item, n, top, live.hidden)}
        )

    @router.get("/users/{user}/events", tags=["reads"])
    async def history(user: InPath, n: Length = 100) -> Response:
        """A user's latest events, newest first."""
        return await quick.answer(lambda: {"events": answers.history(live.current(), user, n)})

    @router.get("/users", tags=["reads"])
    async def users(
        prefix: Annotated[str, Query(max_length=schemas.MAX_ID_LENGTH)] = "", n: Length = 20
    ) -> Response:
        """Some users whose id starts with a prefix."""
        return await heavy.answer(lambda: {"users": answers.some_users(live.current(), prefix, n)})

    @router.post("/events", response_model=schemas.Stored, tags=["writes"])
    async def add_events(body: schemas.EventsBody) -> Response:
        """Store events, all or none. They are on disk before the answer, and safe to send again."""

        def work() -> Any:
            rows = event_rows(body.events, live.start.log)
            return {"accepted": len(rows), "new": live.record(rows) if rows else 0}

        return await writes.answer(work)

    @router.put("/items/{item}", tags=["writes"])
    async def describe_item(item: InPath, body: schemas.ItemBody) -> Response:
        """Set an item's title, tags or hidden flag. `new` is true for an item that was unknown until now."""

        def work() -> Any:
            require_type("item", [item], live.start.log.items)
            is_new = live.describe_item(item, body.model_dump(exclude_none=True))
            return {"stored": True, "new": is_new}

        return await writes.answer(work)

    @router.delete("/users/{user}", tags=["writes"])
    async def erase_user(user: InPath) -> Response:
        """Erase a user's events up to now for good, by whatever way they come or have come."""

        def work() -> Any:
            live.erase(user)
            return {"erased": True}

        return await writes.answer(work)

    return router
