"""Data that a gateway of format 1 wrote, and its replies."""
