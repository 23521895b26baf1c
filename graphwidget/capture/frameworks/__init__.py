"""What is particular to each framework. None imports another."""
