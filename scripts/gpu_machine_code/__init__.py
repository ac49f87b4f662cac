"""Reads the machine code of a real GPU build."""
