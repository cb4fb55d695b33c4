"""Where in the user's code each node was made, and the pass grouped by that."""
