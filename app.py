"""`python app.py` serves the app, here and on Hugging Face Spaces."""

from vitdemo.cli import main

if __name__ == "__main__":
    main()
