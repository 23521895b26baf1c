"""What the kernel works out for the inspector, since the tensors stay with it."""
