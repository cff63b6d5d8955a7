"""Widgets and dialogs that any page can use."""
