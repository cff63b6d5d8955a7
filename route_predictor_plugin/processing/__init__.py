"""Each job as a Processing algorithm."""
