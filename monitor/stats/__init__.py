"""Likelihood × prior, over arrays of looks. `docs/methods.md` states the models.

A summary gives a likelihood of one effect; a comparison gives the priors; `quadrature` integrates their
product; `evidence` presents the Bayes factor and the posterior.
"""
