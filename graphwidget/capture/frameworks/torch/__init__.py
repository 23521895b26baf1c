"""The PyTorch recorder, built on `TorchFunctionMode`: it sees ops by the names that users call."""
