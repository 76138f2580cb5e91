"""The default model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from tidewalk.durations import micros, rounded_duration
from tidewalk.models import settings
from tidewalk.models.base import Model

if TYPE_CHECKING:
    from tidewalk.data.log import Events
    from tidewalk.ranking.scorer import Scorer


class Auto(Model):
    """Learns from the log's own past how to blend walks and trends. Needs no tuning."""

    name = "auto"
    horizon: settings.OptionalSpan = settings.optional_span(
        None, "How far ahead the lists are for; none takes an eighth of the log's span."
    )
    repeats: settings.Switch = settings.switch(
        "Learn for lists that may hold what the user has had."
    )
    seed: settings.Number = settings.number(
        0,
        "The seed of sampling and learning.",
        lambda value: 0 <= value < 2**53 and value.is_integer(),
        "a whole number",
    )

    def for_job(self, options: Mapping[str, Any]) -> Self:
        job = {"repeats": bool(options.get("repeats")) or None, "horizon": options.get("horizon")}
        return self.replace(
            **{name: value for name, value in job.items() if value and name not in self.given}
        )

    def scorer(self, events: "Events", learnt: Any = None) -> "Scorer":
        from tidewalk.auto.blend import Blend
        from tidewalk.auto.choices import Choices
        from tidewalk.auto.cutoff import Cutoff
        from tidewalk.auto.index import Index
        from tidewalk.auto.learning import learn
        from tidewalk.auto.scorer import BlendScorer
        from tidewalk.auto.signal import SIGNALS

        horizon = (
            learnt["horizon"]
            if learnt
            else micros(self.horizon or rounded_duration(events.span / 8))
        )
        choices = Choices(events, horizon)
        if blend := learnt and Blend.from_json(learnt):
            return BlendScorer(blend, Index(Cutoff(choices, 0, blend.repeats), blend.signals))
        return BlendScorer(*learn(choices, self.repeats, int(self.seed), SIGNALS))

    def can_use(self, learnt: Any) -> bool:
        from tidewalk.auto.blend import Blend

        return Blend.from_json(learnt) is not None
