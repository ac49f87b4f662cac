"""The C API through ctypes: contexts, problems, plans, memory and tuning."""
