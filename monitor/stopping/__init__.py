"""When to stop. The worker and the planner both apply the `Rule` that a protocol's `[stopping]` section describes.

`criteria/` has a file for each reason to stop, and `criterion` says what such a file must give. `schedule` says when
the looks are, `combining` says how several hypotheses stop together, and `rule` puts the three to work.
"""
