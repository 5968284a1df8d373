"""The whole protocol: its sections, the checks that span them, and its fingerprint."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

import tomli_w
from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from monitor.designs import AnyHypothesis
from monitor.designs.shared.hypothesis import Hypothesis
from monitor.errors import suggest
from monitor.notation.fields import Section, Text
from monitor.notation.values import fold
from monitor.protocol.columns import Columns
from monitor.protocol.data import Data
from monitor.protocol.definitions import check_definitions
from monitor.protocol.fingerprints import canonical, digest_of
from monitor.protocol.planning import Planning
from monitor.protocol.rules import check_rules, criteria_of
from monitor.protocol.within_cells import with_cell_measures
from monitor.stats.arrays import Bools, require
from monitor.stopping.registry import Codes
from monitor.stopping.rule import Rule
from monitor.stopping.schedule import Looks
from monitor.stopping.section import Stopping


def _known_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError(f'must be a name such as "Europe/Amsterdam".{suggest(name, available_timezones())}')
    return name


class Protocol(Section):
    title: Annotated[Text, Field(max_length=300)] = ""
    description: Text = ""
    simulated: bool = False
    """Labels every page and alert, so that made-up data cannot pass for a real study's."""
    blind: bool | list[Literal["owner", "analyst"]] = False
    time_zone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    """That of `until`, and of looks by the calendar."""
    credible_level: Annotated[float, Field(ge=0.5, le=0.999)] = 0.95
    data: Data = Field(default_factory=Data)
    hypotheses: Annotated[list[AnyHypothesis], Field(min_length=1, max_length=50)]
    stopping: Stopping = Field(default_factory=Stopping)
    planning: Planning = Field(default_factory=Planning)
    _recorded_fingerprint: str | None = PrivateAttr(default=None)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def columns(self) -> Columns:
        return Columns(with_cell_measures(self.data, self.hypotheses), self.hypotheses)

    @property
    def lead(self) -> Hypothesis:
        """The hypothesis whose n places the looks."""
        return next((h for h in self.hypotheses if h.decides), self.hypotheses[0])

    @cached_property
    def looks(self) -> Looks:
        return Looks(self.stopping, self.lead.group_count)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        """By each hypothesis's name."""
        return {one.name: Rule(criteria_of(one, self.stopping).criteria, self.looks) for one in self.hypotheses}

    def stops(self, verdicts: Mapping[str, Codes], is_last: Bools) -> Bools:
        """Say which looks end the experiment, given the verdicts there of each deciding hypothesis, by its name."""
        alone = {hypothesis.name for hypothesis in self.hypotheses if hypothesis.stops_alone}
        together = [own for name, own in verdicts.items() if name not in alone]
        return self.stopping.stops(together, [verdicts[name] for name in alone], is_last)

    def sizes_at_listed_looks(self, name: str) -> list[int]:
        """Give a hypothesis's n at each look, if the protocol lists the looks and they count that n."""
        [hypothesis] = [one for one in self.hypotheses if one.name == name]
        is_listed = isinstance(self.stopping.every, list) and self.ends_with_all_counted(hypothesis)
        return self.stopping.every if is_listed else []

    def ends_with_all_counted(self, hypothesis: Hypothesis) -> bool:
        """Say whether this hypothesis is meant to have as many observations at the last look as the rule counts."""
        if self.stopping.count == "study":
            return not hypothesis.where
        return self.stopping.count is None and hypothesis.where == self.lead.where

    @property
    def blinded_roles(self) -> list[str]:
        """Those besides collectors, who are always blind."""
        if self.blind is True:
            return ["owner", "analyst"]
        return list(self.blind or ())

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def as_toml(self) -> str:
        return tomli_w.dumps(self.as_dict())

    @cached_property
    def meaning(self) -> dict[str, Any]:
        """The same for two protocols that differ only in layout, in the order of keys or in defaults written out."""
        return canonical(self.as_dict(), self.data, self.hypotheses, self.stopping)

    @property
    def rule_as_written(self) -> tuple[Any, dict[str, Any]]:
        """The `meaning` of the study's stopping rule, and of the hypotheses' own."""
        written = zip(self.hypotheses, self.meaning["hypotheses"], strict=True)
        return self.meaning.get("stopping"), {one.name: own["stopping"] for one, own in written if "stopping" in own}

    @cached_property
    def fingerprint(self) -> str:
        return self._recorded_fingerprint or digest_of(self.meaning)

    @classmethod
    def as_recorded(cls, written: dict[str, Any], fingerprint: str | None) -> Self:
        """A stored version. It keeps the fingerprint that was recorded for it, since that may be preregistered."""
        protocol = cls.model_validate(written)
        protocol._recorded_fingerprint = fingerprint
        return protocol

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        names = [fold(hypothesis.name) for hypothesis in self.hypotheses]
        require("hypotheses", len(set(names)) == len(names), "give each hypothesis a `name` of its own.")
        check_rules(self.hypotheses, self.lead, self.stopping)
        self.hypotheses[:] = [self._with_its_prior_for_estimation(hypothesis) for hypothesis in self.hypotheses]
        check_definitions(self.data, self.hypotheses)
        check_definitions(self.columns.data, self.hypotheses)  # with the measures that the hypotheses imply
        self.columns.check()
        return self

    def _with_its_prior_for_estimation(self, hypothesis: Hypothesis) -> Hypothesis:
        criteria = criteria_of(hypothesis, self.stopping).criteria
        if any(criterion.needs_posterior and criterion.reads_interval for criterion in criteria):
            return hypothesis.with_vague_estimation()
        return hypothesis
