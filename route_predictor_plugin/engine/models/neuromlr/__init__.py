"""NeuroMLR (Jain, Bagadia, Manchanda and Ranu, 2021): a neural network that scores the next road.

A decision is a driver at the end of a road, heading for a destination. Its options are the roads
that can follow.
"""
