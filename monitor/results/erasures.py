"""What an erasure did, or would do."""

from monitor.results.base import Answer


class Erased(Answer):
    """An erasure that has been made."""

    notes: list[str]
    scrubbed: bool
    """It is False while the old bytes have yet to be overwritten."""


class BayesFactorAt(Answer):
    """A Bayes factor, if there is one, with its n."""

    n: int
    log_bf10: float | None


class WithAndWithout(Answer):
    """One hypothesis's evidence as it is, and as it would be without one participant."""

    name: str
    at_decision: BayesFactorAt | None
    at_decision_now: BayesFactorAt | None
    """The same look with the participant, if a change since the decision has altered it."""
    at_decision_without: BayesFactorAt | None
    all_data: BayesFactorAt
    all_data_without: BayesFactorAt


class ErasurePreview(Answer):
    """What an erasure would destroy. Someone blind gets only the notes, which are then the same whatever the data."""

    notes: list[str]
    destroys_stopping_evidence: bool | None
    decision_would_hold: bool | None
    hypotheses: list[WithAndWithout]
