"""The dock, its map tools, and the layers and charts that it draws."""
