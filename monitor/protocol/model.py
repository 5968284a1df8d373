"""The whole protocol: its sections, the checks that span them, and its fingerprint."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import Field, PrivateAttr, model_validator

from monitor.designs import AnyHypothesis
from monitor.designs.shared.hypothesis import Hypothesis
from monitor.notation.fields import Section, Text
from monitor.notation.values import fold
from monitor.protocol.columns import Columns
from monitor.protocol.data import Data
from monitor.protocol.definitions import check_definitions
from monitor.protocol.fingerprints import canonical, digest_of
from monitor.protocol.planning import Planning
from monitor.protocol.within_cells import with_cell_measures
from monitor.stats.arrays import require
from monitor.stopping.rule import Rule
from monitor.stopping.section import Stopping


class Protocol(Section):
    title: Annotated[Text, Field(max_length=300)] = ""
    description: Text = ""
    simulated: bool = False
    """Labels every page and alert, so that made-up data cannot pass for a real study's."""
    blind: bool | list[Literal["owner", "analyst"]] = False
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
    def rule(self) -> Rule:
        return Rule(self.stopping, self.lead.group_count)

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
        least = self.stopping.least_n(self.lead.group_count)
        last = self.stopping.last_n
        complaint = f"the last look, at {last}, comes before min_n ({least}). Set a lower min_n."
        require("stopping", last is None or last >= least, complaint)
        self._require_posteriors()
        if self.stopping.on_the_posterior:
            self.hypotheses[:] = [hypothesis.with_vague_estimation() for hypothesis in self.hypotheses]
        check_definitions(self.data, self.hypotheses)
        check_definitions(self.columns.data, self.hypotheses)  # with the measures that the hypotheses imply
        self.columns.check()
        return self

    def _require_posteriors(self) -> None:
        for criterion in self.stopping.on_the_posterior:
            for hypothesis in self.hypotheses:
                complaint = (
                    f"the rule watches {criterion.watches}, but the test of {hypothesis.name!r} gives a Bayes factor"
                    " and no posterior. Stop on the Bayes factor alone."
                )
                require("stopping", hypothesis.comparison is not None, complaint)
