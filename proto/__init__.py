"""Wire and storage messages. `make proto` generates the modules."""
