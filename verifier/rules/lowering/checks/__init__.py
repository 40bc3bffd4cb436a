"""What the code of each kind of op must do. `table` says which op has which check."""
