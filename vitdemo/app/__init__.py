"""The Gradio page: one module per tab, with its drawing code in `widgets/`."""
