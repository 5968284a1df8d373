"""The default Bayes factors for ANOVA designs of Rouder, Morey, Speckman & Province (2012), without random sampling.

The model is y = μ + Σ X_t θ_t + ε, with ε ~ N(0, σ²) and p(μ, σ²) ∝ 1/σ². The effects of each term t are
θ_t ~ N(0, g_t σ²), where g_t is inverse gamma with shape 1/2 and scale r²/2. Read the files in this order:

- `layout.py`: the factors, their terms, and the models that can be made of those.
- `moments.py` and `totals.py`: all that is kept of the data.
- `strata.py`: the data as independent regressions, one for each within term.
- `effects.py`: the integral over the g of each fixed term, on the points of `lattices.py`.
- `variances.py`: the integral over σ², and over the g of each term of participants.
- `marginals.py`: one model's marginal likelihood, refined until it settles.
- `inclusion.py`: Bayes factors for a term, from several models.

Beside these, `obstacles.py` finds data that have no Bayes factor, `sphericity.py` checks an assumption,
`means.py` describes the cells, and `populations.py` makes up data for plans and forecasts.
"""
