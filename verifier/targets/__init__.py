"""What is particular to a vendor's compiler and hardware."""
