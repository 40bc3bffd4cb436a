"""The rules on where buffers lie in shared and tensor memory, and on what orders their accesses."""
