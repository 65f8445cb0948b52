"""Every stage in turn, from files to a report."""
