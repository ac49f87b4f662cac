"""The parts of scripts/bench-models."""
