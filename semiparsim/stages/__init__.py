"""Fits that rest on a first stage: instruments, and sample selection. Arrays only."""
