"""Job drivers and a pytest cluster fixture."""
