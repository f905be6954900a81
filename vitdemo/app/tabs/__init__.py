"""One module for each tab: its controls, and the work behind each of its views."""
