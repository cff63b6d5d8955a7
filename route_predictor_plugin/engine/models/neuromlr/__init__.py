"""NeuroMLR (Jain, Bagadia, Manchanda and Ranu, 2021): a neural network prices each turn."""
