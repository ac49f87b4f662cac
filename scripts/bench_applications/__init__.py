"""The parts of scripts/bench-applications."""
