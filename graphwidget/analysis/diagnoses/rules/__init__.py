"""One rule a file. Its `check` yields findings, or raises `NoEvidenceError`."""
