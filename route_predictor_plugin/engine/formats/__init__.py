"""File formats: each is read as a `Table`, or written from a `Layer`, in batches."""
