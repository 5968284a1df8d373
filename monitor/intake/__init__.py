"""Files to observations, in three steps.

`read` turns bytes into tables of text. `reconcile` compares each id's rows with what is stored of it, which is a
record (`records.py`). `observe` works out what a record means under the protocol.
"""
