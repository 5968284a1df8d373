"""The API's requests, and those of its answers that are not in `monitor.results`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from monitor.calculator.arguments import statistic_names
from monitor.designs import SUMMARIES
from monitor.protocol import Protocol
from monitor.protocol.planning import DesignKeys
from monitor.results import Answer, BlindStatus, Json, Status
from monitor.stats.comparison import Direction
from monitor.web.api.event_schemas import AnyEvent

MOST_LOOKS = 2000
Statistic = float | Annotated[list[float], Field(max_length=MOST_LOOKS)] | None
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Words = Annotated[str, Field(max_length=2000)]
# The schema describes a protocol's keys, but the route reads them, so as to give a complaint for each one at fault.
WrittenProtocol = Annotated[Json, BeforeValidator(lambda sent: sent, json_schema_input_type=Protocol)]
SentProtocol = Annotated[WrittenProtocol | str, Field(description="As JSON, or the text of a TOML file.")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


class Priors(Request):
    prior: Words | None = None
    direction: Direction | None = None
    null: Words | None = None
    null_interval: Pair | None = None
    estimation_prior: Words | None = None
    prior_odds: float | None = None
    level: float | None = None


_STUDY_FIELDS: dict[str, Any] = {"summary": (Literal[tuple(SUMMARIES)], ...)}
_STUDY_FIELDS |= dict.fromkeys(statistic_names(), (Statistic, None))

if TYPE_CHECKING:  # a type checker cannot see into a class that is made from the summaries

    class Study(Request):
        summary: str

else:
    Study = create_model("Study", __base__=Request, **_STUDY_FIELDS)


class Calculation(Study, Priors):
    interval: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = None
    robustness: bool = False


class Combination(Priors):
    studies: list[Study]


class Judgements(Request):
    most_likely: float | None = None
    chance_below_zero: float | None = None
    largest: float | None = None


class PlanRequest(Request, DesignKeys):
    protocol: SentProtocol
    effect: float | Words | dict[str, float | Words] | None = None
    runs: int | None = None
    seed: int | None = None
    power: float | None = None
    misleading: float | None = None
    false_positives: float | None = None
    false_negatives: float | None = None
    max_n: int | None = None
    per_week: float | None = None
    start: Words | None = None
    sd: float | None = None
    predictor_sd: float | None = None
    base_rate: float | None = None
    batch_size: int | None = None
    subgroup_share: float | dict[str, float] | None = None
    r_squared: float | None = None
    trajectories: bool = False


class Reasoned(Request):
    reason: Words


class Choice(Reasoned):
    choice: Literal["stop", "continue"]
    report: Annotated[int, Field(description="The `number` of the committee's report that was read.")]


class Amendment(Request):
    protocol: SentProtocol
    reason: Words | None = None
    based_on: Words | None = None
    """The fingerprint of the protocol that was edited. If another is in force by now, the amendment is refused."""


class AboutId(Reasoned):
    id: Words


class Correction(AboutId):
    values: dict[str, Words | float | None]
    trial: Annotated[int | None, Field(description="One trial's number, from 1 through the id's stored rows.")] = None


class ExclusionRequest(AboutId):
    excluded: bool = True


class Erasure(AboutId):
    dry_run: bool = False


class Withdrawal(Reasoned):
    batch: int


class Verification(Request):
    head: Words | None = None


class Problem(Answer):
    """One thing that is wrong with a batch, and where."""

    complaint: str
    mend: str
    """What to do about it."""
    needs_reason: bool
    awaits_a_file: bool
    """Whether it may go away once another file has come, such as the one with this id's consent."""
    file: str | None = None
    row: int | None = None
    id: str | None = None
    column: str | None = None
    value: str | None = None
    stored: str | None = None
    expected: str | None = None
    formula: str | None = None


class Refusal(Answer):
    """Why a request was not carried out."""

    reason: str
    argument: str | None = None
    """The argument at fault, if it is one."""
    faults: dict[str, str] | None = None
    """For a protocol, the complaint about each key."""
    problems: list[Problem] | None = None
    """For a batch, the first of its problems."""
    count: int | None = None
    """How many problems there are in all."""
    needs_reason: bool | None = None
    """Whether a reason is all that the batch lacks."""


class Health(Answer):
    status: str


class Experiments(Answer):
    experiments: list[Status | BlindStatus]


class Events(Answer):
    head: str
    events: list[AnyEvent]


class ProtocolInForce(Answer):
    protocol: WrittenProtocol
    fingerprint: str


class Verified(Answer):
    verified: bool
    message: str


class Elicited(Answer):
    prior: str


class Done(Answer):
    notes: list[str]
