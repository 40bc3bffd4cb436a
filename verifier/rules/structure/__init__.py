"""Rules on how ops fit together: types, encodings and control flow."""
