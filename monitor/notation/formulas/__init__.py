"""The protocol's formulas, such as `correct and rt > 150`. docs/formulas.md describes the language.

`parsing` turns text into a `tree`, and `evaluation` works a tree out on whole columns of `values`.
Nothing here runs a formula as Python.
"""
