"""The Gradio app: a host for the views, and the named endpoints."""
