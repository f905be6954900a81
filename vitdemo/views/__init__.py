"""The pictures. Each is a typed message in `name.py` and the ES module `name.js` that draws it."""
