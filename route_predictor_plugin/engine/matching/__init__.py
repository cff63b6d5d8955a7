"""Map matching: from trips to routes."""
