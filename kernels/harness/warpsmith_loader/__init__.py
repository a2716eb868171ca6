"""The judge's loader for Python: it runs candidates and references, and decides nothing."""
