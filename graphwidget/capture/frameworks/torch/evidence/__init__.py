"""Notes, while a run is recorded, what `diagnose` cannot read from ops and numbers."""
