"""One sweep for the whole PGD curve.

An image that is broken at one epsilon is broken at every larger one, so it is enough to find the
smallest for each image. `stages.py` gives the order of the work, and is the place to start.
"""
