"""Results as tables: text, HTML and pandas."""
