"""The names of the network forms, for code that must not load torch."""

FORMS = ("routed", "two-layer", "relu")
