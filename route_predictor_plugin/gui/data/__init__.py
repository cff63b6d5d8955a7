"""The Data page: from roads and GPS to a trained study."""
