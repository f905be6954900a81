"""White-box attacks. An attack is three separate things:

- a goal, which gives a loss and a test of success (`goals.py`);
- a threat model, which says what the attacker may change (`threats.py`);
- one loop (`pgd.py`).

`sweep/` takes that loop's steps to find the smallest epsilon that breaks each image of a set.

An *epsilon* is a budget as people state it, in its norm's unit. A *radius* is the same budget on
pixels in [0, 1]. `Norm.radius` is the one place where the first becomes the second.
"""
