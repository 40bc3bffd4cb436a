"""From files and streams to the snapshots that a compiler printed."""
