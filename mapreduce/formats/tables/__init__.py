"""CSV, JSON Lines, Parquet and Avro. `declared` has the formats, and the rest do their work."""
