"""The database: the one record of what was seen, what is owed and what was told."""
