"""Stage 2: spell out the forward and backward pass as scalars, for any back end."""
