"""What differs from one firmware release to another, as data."""
