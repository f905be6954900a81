"""Models behind one interface: pixels in [0, 1] go in, logits come out."""
