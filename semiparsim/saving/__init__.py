"""The saved form of results, which docs/format.md specifies: built-in Python values under a format number.

A pickle of results names one function, `semiparsim.results.restore`. It names no other class or module of
this package, numpy or pandas, so it opens after any of them is upgraded or rearranged.
"""
