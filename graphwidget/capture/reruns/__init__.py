"""Running a traced call again: for dropped values, with edits, or against the clock."""
