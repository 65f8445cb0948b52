"""One page that holds a study's results and works offline."""
