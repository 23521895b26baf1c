"""The wire format, the widget, watching, and the exported page."""
