"""The sample city: streets, drivers and GPS, all simulated from a seed."""
