"""The study: its experiments, and every result saved under the key of what made it."""
