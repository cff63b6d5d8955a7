"""GPS input: reading, cleaning and cutting into trips."""
