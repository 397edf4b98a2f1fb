"""How files become records, and records become files. Arrow is imported only to read or write."""
