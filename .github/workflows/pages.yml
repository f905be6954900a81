# Publishes `vitdemo export` on GitHub Pages. Set the repository's Pages source to GitHub Actions.
name: pages

on: workflow_dispatch

permissions:
  contents: read
  pages: write
  id-token: write

jobs:
  pages:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install . && vitdemo export build/static
      - uses: actions/upload-pages-artifact@v3
        with:
          path: build/static
      - id: deploy
        uses: actions/deploy-pages@v4
