"""What every layer uses: findings, errors, limits, the door to Z3, caches and files."""
