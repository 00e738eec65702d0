"""What the data cannot identify, and why. Arrays only."""
