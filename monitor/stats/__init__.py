"""Likelihood × prior, over arrays of looks. `docs/methods.md` states the models and lists the sources cited here.

A Bayes factor is the ratio of two marginal likelihoods, m = ∫ L(θ) p(θ) dθ, and a posterior is L(θ) p(θ) / m. To follow
one from the data to the result, read:

1. `summaries`, which says what the data must provide, and `likelihoods` and `noncentral_t`, which have each L;
2. `priors` and `axes`, which have each p, and `comparison`, which sets one hypothesis against another;
3. `marginals`, which asks for the integrals, and `quadrature`, which does them;
4. `evidence` and `posterior`, which present the result.

A constant that is called "tuned" has no derivation: it trades time against accuracy. The results that rest on it are
held to 1e-6 of the log Bayes factor by `tests/stats/test_reference.py`, whose tests the comments name.
"""
