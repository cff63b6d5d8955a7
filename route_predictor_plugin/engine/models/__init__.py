"""The route models."""
