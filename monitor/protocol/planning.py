"""The `[planning]` section: what the planner supposes. It plays no part in the analysis."""

from typing import Annotated

from pydantic import Field

from monitor.protocol.fields import Count, Number, Section

Spread = Annotated[Number, Field(ge=1e-50, le=1e50)]


class Planning(Section):
    smallest_effect: Number | None = None
    sd: Spread | None = None
    predictor_sd: Spread | None = None
    base_rate: Annotated[Number, Field(gt=0, lt=1)] | None = None
    batch_size: Count | None = None
