"""What a change to the network does to all trips."""
