"""The /v1 routes that start, read and end experiments."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from pydantic import AfterValidator, Field, create_model

from tidewalk.models.experiments.definition import MOST_ARMS, Experiment
from tidewalk.models.placements.placement import NAME, placement_rules
from tidewalk.service.http import parameters
from tidewalk.service.http.errors import in_http_terms
from tidewalk.service.http.placements import Name, NameInPath, PlacementOptions
from tidewalk.service.http.queues import Queue
from tidewalk.service.http.schemas import Strict
from tidewalk.service.state.experiments import ServedExperiments
from tidewalk.service.state.live import LiveModel

RunInPath = Annotated[str, Path(pattern=f"^{NAME}(@[0-9]+)?$")]


def add_experiments(router: APIRouter, live: LiveModel, served: ServedExperiments) -> None:
    changing, judging = Queue(1, 128), Queue(1, 16)
    options: Any = parameters.with_fields("Arm", PlacementOptions, placement_rules())

    def within_limits(arm: dict[str, Any]) -> dict[str, Any]:
        """Hold an arm to the limits of a placement that is sent."""
        given = {
            name: value for name, value in arm.items() if value is not None and value is not False
        }
        given.pop("share", None)
        options.model_validate(given).placement("arm")
        return arm

    arms: Any = dict[Name, Annotated[dict[str, Any], AfterValidator(within_limits)]]
    about = (
        "Each arm's name, with the options that it overrules and perhaps its `share`. `null` takes "
        "the placement's own option away, and `false` an inherited one too. The first arm is the control."
    )
    definition: Any = create_model(
        "Experiment",
        __base__=Strict,
        placement=(Name, ...),
        arms=(arms, Field(max_length=MOST_ARMS, description=about)),
    )

    def up_to_date(queue: Queue, work: Callable[[], Any]) -> Any:
        arrived = time.monotonic_ns()
        return queue.answer(lambda: live.current(arrived) and work())

    @router.get("/v1/experiments", tags=["experiments"])
    async def all_experiments() -> Response:
        """Each experiment's status and arms by name, the latest first."""
        return await up_to_date(
            changing,
            lambda: {"experiments": {name: run.summary for name, run in served.runs.all.items()}},
        )

    @router.put("/v1/experiments/{name}", tags=["experiments"])
    async def put_experiment(name: NameInPath, body: definition) -> Response:
        """Start an experiment. New shares or further arms continue it, and other changes start afresh."""
        new = Experiment.of(name, body.model_dump())

        def work() -> dict[str, Any]:
            old, notes = served.runs.all.get(name), served.start(new)
            run = served.runs.named(name)
            answer = {
                "stored": True,
                "new": old is None or old.started != run.started,
            } | run.summary
            return answer | ({"note": in_http_terms(" ".join(notes))} if notes else {})

        return await up_to_date(changing, work)

    @router.get("/v1/experiments/{name}", tags=["experiments"])
    async def one_experiment(name: RunInPath) -> Response:
        """The `verdict` so far, and `rows` for `buyers` and `value`. It is safe to look every day."""

        def work() -> dict[str, Any]:
            experiment = served.runs.named(name)
            return experiment.summary | asdict(served.result(experiment))

        return await up_to_date(judging, work)

    @router.delete("/v1/experiments/{name}", tags=["experiments"])
    async def end_experiment(
        name: NameInPath,
        keep: Annotated[
            Name | None, Query(description="An arm whose options the placement is to keep.")
        ] = None,
    ) -> Response:
        """End an experiment. Its verdict stays. `deleted` is false unless it was running."""

        def work() -> dict[str, bool]:
            run = served.runs.all.get(name)
            if (is_running := bool(run and run.ended is None)) or keep is not None:
                served.end(name, keep)
            return {"deleted": is_running}

        return await up_to_date(changing, work)
