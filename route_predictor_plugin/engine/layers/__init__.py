"""Makes the layers that a study exports."""
