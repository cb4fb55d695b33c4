"""Problems to work by hand: set one for each student, and mark the answers."""
