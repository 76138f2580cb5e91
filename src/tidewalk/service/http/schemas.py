"""What requests and responses hold, and their limits."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StringConstraints,
    Tag,
)
from typing_extensions import TypedDict

from tidewalk.data.items.item_table import MAX_ATTRIBUTES
from tidewalk.io.events.strengths import STRENGTH_RANGE
from tidewalk.io.parsing.tags import MAX_TAGS

MAX_BODY = 4 * 2**20
MAX_EVENTS = MAX_ITEMS = 10_000
MAX_USERS = 1_000
MAX_N = 1_000
MAX_SLOTS = 100_000
MAX_IDS = 10_000
MAX_ID_LENGTH = 256
MAX_EXPRESSION = 500
NO_NUL = r"^[^\x00]*$"

Text = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_ID_LENGTH, pattern=NO_NUL
    ),
]
if TYPE_CHECKING:
    Id = str
else:  # text or an integer on the way in, and text from there on
    _Integer = Annotated[StrictInt, Field(ge=-(2**63), lt=2**64), AfterValidator(str)]
    Id = Annotated[
        Text | Annotated[_Integer, Tag("constrained-int")], Field(union_mode="left_to_right")
    ]
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Tags = Annotated[list[Id], Field(max_length=MAX_TAGS)]
AttributeName = Annotated[Text, Field(max_length=64)]
Value = (
    StrictBool
    | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)]
    | Annotated[StrictFloat, Field(allow_inf_nan=False)]
    | Annotated[str, StringConstraints(max_length=1000)]
    | None
)
Attributes = Annotated[dict[AttributeName, Value], Field(max_length=MAX_ATTRIBUTES)]
Length = Annotated[int, Field(ge=1, le=MAX_N)]


class Strict(BaseModel):
    """A misspelt rule must not be ignored."""

    model_config = ConfigDict(extra="forbid")


class Event(TypedDict):
    __pydantic_config__ = ConfigDict(extra="forbid")  # type: ignore[misc]

    user: NotRequired[Id | None]
    session: NotRequired[
        Annotated[Id | None, Field(description="The visit. An event that has one needs no user.")]
    ]
    item: NotRequired[
        Annotated[Id | None, Field(description="With none, a user and a session are a log-in.")]
    ]
    time: NotRequired[
        Annotated[
            datetime | None,
            Field(
                description="ISO 8601 (UTC if no zone), or Unix seconds or milliseconds. By default, the arrival."
            ),
        ]
    ]
    id: NotRequired[
        Annotated[Id | None, Field(description="Makes an event with no time safe to send again.")]
    ]
    order: NotRequired[
        Annotated[Id | None, Field(description="The order's id, as the export has it.")]
    ]
    list: NotRequired[
        Annotated[Id | None, Field(description="The `id` of the page's list that led to this.")]
    ]
    quantity: NotRequired[
        Annotated[
            float | None,
            Field(ge=-1e30, le=1e30, description="Units. A negative number is a return."),
        ]
    ]
    value: NotRequired[
        Annotated[
            float | None, Field(ge=-1e30, le=1e30, description="What the whole line is worth.")
        ]
    ]
    kind: NotRequired[
        Annotated[
            Id | None, Field(description="Such as view, purchase or refund; a goal by default.")
        ]
    ]
    tags: NotRequired[Tags]
    strength: NotRequired[Annotated[float, Field(ge=STRENGTH_RANGE[0], le=STRENGTH_RANGE[1])]]


class EventsBody(Strict):
    events: Annotated[list[Event], Field(max_length=MAX_EVENTS)]


class ItemBody(Strict):
    """What is left out stays as it is."""

    title: Annotated[str, StringConstraints(min_length=1, max_length=1000)] | None = None
    tags: Tags | None = None
    attributes: Attributes | None = Field(
        None, description="Such as stock or price. They count at once, and null clears one."
    )
    hidden: bool | None = Field(
        None, description="Keep the item out of every list, as when it is out of stock."
    )


class UserBody(Strict):
    """What is left out stays as it is."""

    attributes: Attributes = Field(
        description="Such as country or size. They count at once, and null clears one."
    )


class NamedItem(ItemBody):
    item: Id


class ItemsBody(Strict):
    items: Annotated[list[NamedItem], Field(max_length=MAX_ITEMS)]


class Slot(BaseModel):
    """With a field for each attribute that `show` names."""

    model_config = ConfigDict(extra="allow")

    item: str | int
    rank: int
    score: float
    source: str = Field(description="model, popular, pinned or explore")
    title: str | None = None
    because: str | None = None
    reason_kind: str | None = None
    reason_facts: dict[str, Any] | None = None


class Listed(BaseModel):
    items: list[Slot]
    note: str | None = Field(
        None, description="Which rule left the list empty, or which pinned item is unknown."
    )


class Companion(BaseModel):
    item: str | int
    rank: int
    score: float
    source: str | None = Field(None, description="With `pin`: pinned, or model.")
    baskets: int = Field(description="How many hold this item and a given one.")
    item_baskets: int = Field(description="How many hold a given one.")
    title: str | None = None
    because: str | None = None
    reason_kind: str | None = None
    reason_facts: dict[str, Any] | None = None


class Together(BaseModel):
    items: list[Companion]


class Stored(BaseModel):
    accepted: int
    new: int = Field(description="Those not stored before.")
    ignored: int = Field(description="Those of a kind that has no effect.")
