"""A first protocol for some data files, for `monitor init` and for the form. It states only what the files show."""

from monitor.intake.drafting.draft import Draft, draft_from
from monitor.intake.drafting.writing import as_commented_toml

__all__ = ["Draft", "as_commented_toml", "draft_from"]
