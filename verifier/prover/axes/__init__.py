"""What holds of the elements of integer and pointer tensors. `analysis` is the way in."""
