"""Every format that users bring, behind one `Table` that is read in batches."""
