"""PyTorch's tensors: describing, holding and summarizing them on any device."""
