"""Tables against what is stored. `batch.receive` is the way in, and `receiver` runs these steps:

`identities` says which files and ids are the same. `rows` finds each row's id, and `filtering` applies `where`.
`pieces` gathers what each file has of each id. `merging` lays those over the id's record, with `runs` for retakes,
`failing` for files that fail `where`, and `sessions` for trials, which `comparing` and `matching` hold against the
stored ones. `receipts` tells the sender what became of it all.
"""
