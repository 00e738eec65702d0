"""How far an outcome is from a predictor: each row's loss and its first two derivatives."""
