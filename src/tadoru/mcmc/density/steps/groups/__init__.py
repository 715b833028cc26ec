"""`Independent`, the step for many conditionally independent groups."""
