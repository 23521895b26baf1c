"""One recorder per framework."""
