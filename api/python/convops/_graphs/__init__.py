"""Whole networks: the C API's graphs and their plans."""
