"""The summands of the predictor. Each gives its value on the rows, and its linearisation."""
