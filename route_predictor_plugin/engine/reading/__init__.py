"""Opens users' files as tables, and reads their columns as text, numbers and times."""
