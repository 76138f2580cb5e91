"""What requests and responses hold, and their limits."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt, StringConstraints
from typing_extensions import TypedDict

from tidewalk.data.read.strengths import STRENGTH_RANGE
from tidewalk.data.read.tags import MAX_TAGS

MAX_BODY = 4 * 2**20
MAX_EVENTS = 10_000
MAX_USERS = 1_000
MAX_N = 1_000
MAX_SLOTS = 100_000
MAX_IDS = 10_000
MAX_ID_LENGTH = 256

Text = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_ID_LENGTH, pattern=r"^[^\x00]*$"
    ),
]
if TYPE_CHECKING:
    Id = str
else:  # text or an integer on the way in, and text from there on
    Id = Annotated[Text | Annotated[StrictInt, Field(ge=-(2**63), lt=2**64)], AfterValidator(str)]
Ids = Annotated[list[Id], Field(max_length=MAX_IDS)]
Tags = Annotated[list[Id], Field(max_length=MAX_TAGS)]
Length = Annotated[int, Field(ge=1, le=MAX_N)]


class Strict(BaseModel):
    """A misspelt rule must not be ignored."""

    model_config = ConfigDict(extra="forbid")


class ItemQuery(Strict):
    n: Length = 10
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    only: list[Text] | None = Field(None, max_length=MAX_IDS)
    without: list[Text] | None = Field(None, max_length=MAX_IDS)
    tagged: list[Text] | None = Field(None, max_length=100)
    all_tags: bool = False
    sold_within: Text | None = Field(None, examples=["28d"])
    max_alike: Length | None = None
    new_items: bool = False

    def rules(self, hidden: frozenset[str]) -> dict[str, Any]:
        """The arguments of the library's list methods."""
        given = {name: getattr(self, name) for name in self.model_fields_set if name in _RULES}
        return given | ({"without": [*hidden, *(self.without or [])]} if hidden else {})


class ListQuery(ItemQuery):
    repeats: bool = False
    because: bool = Field(False, description="Give each item's main reason.")


_RULES = set(ListQuery.model_fields)


class ListBody(ListQuery):
    only: Ids | None = None
    without: Ids | None = None


class UsersBody(ListBody):
    users: Annotated[list[Id], Field(max_length=MAX_USERS)]


class VisitorBody(ListBody):
    items: Annotated[list[Id], Field(max_length=MAX_N)] = []
    tags: Annotated[list[Id], Field(max_length=100)] = []
    user: Id | None = Field(None, description="A known user, whose history the items continue.")


class Event(TypedDict):
    __pydantic_config__ = ConfigDict(extra="forbid")  # type: ignore[misc]

    user: Id
    item: Id
    time: Annotated[
        datetime,
        Field(description="ISO 8601 (UTC if it has no zone), or Unix seconds or milliseconds."),
    ]
    tags: NotRequired[Tags]
    strength: NotRequired[Annotated[float, Field(ge=STRENGTH_RANGE[0], le=STRENGTH_RANGE[1])]]


class EventsBody(Strict):
    events: Annotated[list[Event], Field(max_length=MAX_EVENTS)]


class ItemBody(Strict):
    """What is left out stays as it is."""

    title: Annotated[str, StringConstraints(min_length=1, max_length=1000)] | None = None
    tags: Tags | None = None
    hidden: bool | None = Field(
        None, description="Keep the item out of every list, as when it is out of stock."
    )


class Slot(BaseModel):
    item: str | int
    rank: int
    score: float
    source: str = Field(description="model, or popular")
    title: str | None = None
    because: str | None = None


class Listed(BaseModel):
    items: list[Slot]


class Stored(BaseModel):
    accepted: int
    new: int = Field(description="Those not stored before.")
