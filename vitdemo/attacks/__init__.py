"""White-box attacks.

An *epsilon* is a budget as people state it, in its norm's unit. A *radius* is the same budget on
pixels in [0, 1]. `Norm.radius` is the one place where the first becomes the second.
"""
