"""The two estimators: pilot, refine, debias; and Liu and Tao's one step. Arrays only."""
