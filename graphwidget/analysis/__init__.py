"""Orders, searches, regrouping, blame and comparison, on any graph."""
