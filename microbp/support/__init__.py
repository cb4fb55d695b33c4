"""What a reader of the core can skip: float details, speed, pickling and plumbing."""
