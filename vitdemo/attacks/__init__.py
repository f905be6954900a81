"""White-box L-infinity attacks. Epsilon is in 255ths of the pixel range throughout."""
