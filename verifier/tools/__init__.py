"""The work of each command other than `verify`."""
