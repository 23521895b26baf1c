"""PaddlePaddle's tensors."""
