"""The plugin's layers in the project, their styles, and the tools on the map."""
