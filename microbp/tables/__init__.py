"""Users' tables: reading them as they are saved, and turning their columns into numbers."""
