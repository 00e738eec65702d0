"""From influence functions to covariances, scales, tests and effects. Arrays only."""
