"""Inner loops: arrays in, arrays out. `cpu` and `cuda` meet the same contracts."""
