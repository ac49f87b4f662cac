"""What is kept of weights between calls."""
