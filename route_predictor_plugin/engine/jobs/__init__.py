"""The jobs that change a study: matching, importing routes and training."""
