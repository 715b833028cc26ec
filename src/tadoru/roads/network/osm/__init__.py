"""Networks from OpenStreetMap extracts."""
