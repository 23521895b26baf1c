"""What travels to the page, as bytes. Each file has its mirror in js/src/protocol."""
