"""Attacks on one photo whose result is a file.

A PNG holds whole levels, so a smaller perturbation rounds away when it is saved. These attacks
therefore show the model only 8-bit images, and judge each as it will be when it is opened again.
"""
