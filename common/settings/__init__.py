"""Every setting, declared once with its type, default and help text: one module per area."""
