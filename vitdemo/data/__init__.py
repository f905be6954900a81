"""Images, labelled sets and the bundled samples."""
