"""The audit trail as proof: checking it, replaying it, exporting it, and carrying it through an upgrade."""
