"""The recorder for MindSpore."""
