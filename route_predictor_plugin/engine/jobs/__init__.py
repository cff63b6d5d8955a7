"""The jobs that make or change a study, and those that inspect or download its inputs."""
