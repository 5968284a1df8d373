"""Who is asking, and what they may do: rights, accounts, members and tokens."""
