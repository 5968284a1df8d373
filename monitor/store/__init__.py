"""Tables, the engine, and the hash chain. The SQL runs on SQLite and on PostgreSQL."""
