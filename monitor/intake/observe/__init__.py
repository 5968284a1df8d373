"""What records mean under a protocol. The work is done a column at a time, over many records.

`trials` lays their rows out in columns. `amendments` applies a newer protocol to rows that an older one stored.
`measures` makes each id's values of the rows, and `standings` says where the id then stands with each hypothesis.
`observer` runs these steps.
"""
