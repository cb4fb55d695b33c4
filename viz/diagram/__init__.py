"""Still pictures: a graph is folded, worded as a figure, laid out, and painted."""
