"""Files to rows, rows to observations.

`formats` reads files into tables of text. `rows` cleans a table and gathers each id's rows. `records` compares
them with what is stored, and `observations` works out what a record means under the protocol. `batch` runs
these steps and writes the receipt.
"""
